package main

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise"
)

const (
	bulletinEvery = 100 * time.Millisecond
	// stopSignal asks a worker to stop the job, with the savepoint that its flags name.
	stopSignal = syscall.SIGUSR1
)

// A bulletin is a line of JSON, in which a worker tells a harness that has no part in the
// job how things stand.
type bulletin struct {
	PID       int
	Dashboard string
	// Status is set only by the coordinator.
	Status  *reprise.Status
	Ended   bool
	Failure string
}

// A crier writes a worker's bulletins. A nil one does nothing.
type crier struct {
	dashboard string
	// mu keeps the bulletins in order, and guards over.
	mu   sync.Mutex
	over bool
}

func (c *crier) follow(ctx context.Context, execution *reprise.Execution) {
	for tick := time.Tick(bulletinEvery); c != nil && ctx.Err() == nil; <-tick {
		c.cry(execution, bulletin{})
	}
}

// cryEnd writes the last bulletin. The execution is nil if it did not start.
func (c *crier) cryEnd(execution *reprise.Execution, err error) {
	b := bulletin{Ended: true}
	if err != nil {
		b.Failure = err.Error()
	}
	c.cry(execution, b)
}

func (c *crier) cry(execution *reprise.Execution, b bulletin) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return
	}
	c.over, b.PID, b.Dashboard = b.Ended, os.Getpid(), c.dashboard
	if execution != nil && (b.Ended || execution.Local().Coordinates) {
		if s := execution.Status(); s.Coordinator == execution.Local().Name {
			s.RecentCheckpoints, b.Status = nil, &s
		}
	}
	_ = json.NewEncoder(os.Stdout).Encode(b) // If the harness is gone, this process ends too.
}
