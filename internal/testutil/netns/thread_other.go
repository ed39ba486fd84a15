//go:build !linux

package netns

import "errors"

func enter() (thread int, err error) { return 0, errors.ErrUnsupported }

func onMainThread() bool { return false }
