//go:build !linux

package sched

import "runtime"

// A poller yields by way of the run queue, where there is no eventfd.
type poller struct{}

func newPoller() (*poller, error) { return &poller{}, nil }
func (*poller) yield()            { runtime.Gosched() }
func (*poller) close() error      { return nil }

func yieldCore() {}
