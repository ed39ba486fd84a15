package sched

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// leastPause is the shortest rest that the cap on the engine's share asks for. Go's timers
	// are no finer than that.
	leastPause = time.Millisecond
	// burst is how much of its share the engine may save up, which makes up for rests that last too long.
	burst = 5 * time.Millisecond
)

// Processors shares Go's processors between the jobs of an engine and their host program.
// It is safe for concurrent use.
type Processors struct {
	began  time.Time
	poller *poller
	// free is the processors less the goroutines that have begun to work.
	free atomic.Int64
	// cores is how many the engine may keep busy, or 0 for all. paidUntil is when that share
	// will have covered all the work so far.
	cores     float64
	paidUntil atomic.Int64
}

// NewProcessors lets an engine use a share of the processors, above 0 and up to 1.
func NewProcessors(share float64) (*Processors, error) {
	poller, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("opening a descriptor to yield by: %w", err)
	}
	p, processors := &Processors{began: time.Now(), poller: poller}, runtime.GOMAXPROCS(0)
	p.free.Store(int64(processors))
	if share < 1 {
		p.cores = share * float64(processors)
	}
	return p, nil
}

// Yield lets the host program's goroutines run. Work that has a Yielder goes by that.
func (p *Processors) Yield() {
	if p != nil {
		p.poller.yield()
	}
}

// Close gives the descriptor back. Yields then do nothing.
func (p *Processors) Close() error { return p.poller.close() }

func (p *Processors) now() time.Duration { return time.Since(p.began) }

// charge counts work against the share, and returns how far the engine is then ahead of that.
func (p *Processors) charge(now, work time.Duration) (ahead time.Duration) {
	for {
		before := p.paidUntil.Load()
		after := max(time.Duration(before), now-burst) + time.Duration(float64(work)/p.cores)
		if p.paidUntil.CompareAndSwap(before, int64(after)) {
			return after - now
		}
	}
}

// processTime returns the processor time of the whole process.
func processTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Every system has this clock.
	return time.Duration(used.Nano())
}
