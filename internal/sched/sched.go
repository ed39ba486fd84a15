// Package sched is how the clock, randomness and concurrency reach the engine.
// Production runs on goroutines; the simulator runs the same code on one.
package sched

import "time"

// A Runtime runs the work of one process.
type Runtime interface {
	// Wall returns the time of day in nanoseconds since 1970. It may jump.
	Wall() int64
	// Elapsed returns the time since the runtime began. It never falls.
	Elapsed() time.Duration
	// Entropy returns a random number from the operating system.
	Entropy() uint64
	// Spawn calls turn again and again, never twice at once, until it returns
	// Done. A turn returns how long to wait for a wake before the next one.
	Spawn(turn func() time.Duration) (wake func())
	// Go runs blocking work in the background.
	Go(work func())
	// NewYielder is for a goroutine that computes for long, and Yield for work that has none.
	NewYielder() *Yielder
	Yield()
}

// What a turn of Spawn returns, besides a positive wait.
const (
	Again   time.Duration = 0
	Done    time.Duration = -1
	Forever time.Duration = 1<<63 - 1
)
