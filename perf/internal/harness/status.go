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

func (w *statusWriter) follow(ctx context.Context, execution *reprise.Execution) {
	for tick := time.Tick(statusEvery); w != nil && ctx.Err() == nil; <-tick {
		w.write(execution, statusLine{})
	}
}

// writeEnd writes the last status line. The execution is nil if it did not start.
func (w *statusWriter) writeEnd(execution *reprise.Execution, err error) {
	line := statusLine{Ended: true}
	if err != nil {
		line.Failure = err.Error()
	}
	w.write(execution, line)
}

func (w *statusWriter) write(execution *reprise.Execution, line statusLine) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return
	}
	w.over, line.PID, line.Dashboard = line.Ended, os.Getpid(), w.dashboard
	if execution != nil && (line.Ended || execution.Local().Coordinates) {
		if s := execution.Status(); s.Coordinator == execution.Local().Name {
			s.RecentCheckpoints, line.Status = nil, &s
		}
	}
	_ = json.NewEncoder(os.Stdout).Encode(line) // If the harness is gone, this process ends too.
}
