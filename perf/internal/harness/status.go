package harness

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
	statusEvery = 100 * time.Millisecond
	// stopSignal asks a worker to stop the job, with the savepoint that its flags name.
	stopSignal = syscall.SIGUSR1
)

// A statusLine is a line of JSON, in which a worker tells a harness that has no part in the
// job how things stand.
type statusLine struct {
	PID       int
	Dashboard string
	// Status is set only by the coordinator.
	Status  *reprise.Status
	Ended   bool
	Failure string
}

// A statusWriter writes a worker's status lines. A nil one does nothing.
type statusWriter struct {
	dashboard string
	// mu keeps the status lines in order, and guards over.
	mu   sync.Mutex
	over bool
}

func (c *statusWriter) follow(ctx context.Context, execution *reprise.Execution) {
	for tick := time.Tick(statusEvery); c != nil && ctx.Err() == nil; <-tick {
		c.write(execution, statusLine{})
	}
}

// writeEnd writes the last status line. The execution is nil if it did not start.
func (c *statusWriter) writeEnd(execution *reprise.Execution, err error) {
	b := statusLine{Ended: true}
	if err != nil {
		b.Failure = err.Error()
	}
	c.write(execution, b)
}

func (c *statusWriter) write(execution *reprise.Execution, b statusLine) {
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
