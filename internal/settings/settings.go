// Package settings holds a configuration that has been checked, in the form
// that the engine reads. The root package documents each setting.
package settings

import (
	"time"

	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// Guarantee says what a failure may do to the output.
type Guarantee uint8

// The guarantees, strongest first.
const (
	ExactlyOnce Guarantee = iota
	AtLeastOnce
	AtMostOnce
)

// Settings steer the engine. Each field's comment gives its key.
type Settings struct {
	Guarantee    Guarantee // guarantee
	FullFailover bool      // failover=full
	Standbys     int       // standbys

	Immediate   bool // sink.commit=immediate
	Replicated  bool // sink.stability=replicated
	AcceptDoubt bool // sink.in-doubt=continue

	MemoryBytes int // memory
	BufferBytes int // network.buffer-size

	InMemory          bool              // inflight.type=inmemory
	EagerSpill        bool              // inflight.spill.policy=eager
	SpillTrigger      float64           // inflight.spill.trigger
	SpillPoll         time.Duration     // inflight.spill.poll
	SpillCompression  spill.Compression // inflight.spill.compression
	Prefetch          int               // inflight.prefetch
	BuffersPerChannel int               // inflight.buffers-per-channel
	BuffersPerGate    int               // inflight.buffers-per-gate

	CausalSteal       float64 // causal.memory-steal
	CausalBufferBytes int     // causal.buffer-size
	CausalBuffers     int     // causal.buffers-per-job
	CausalPrune       bool    // causal.prune
	CausalFlat        bool    // causal.encoding=flat
	CausalDepth       int     // causal.depth; -1 is full

	Granularity time.Duration // time.granularity
	FlushDelay  time.Duration // network.flush-delay

	CheckpointInterval time.Duration // checkpoint.interval
	CheckpointTimeout  time.Duration // checkpoint.timeout
	CheckpointPatience time.Duration // checkpoint.patience

	CloseTimeout   time.Duration // close.timeout
	FailureTimeout time.Duration // failure.timeout
	RestartLimit   int           // restart.limit
	RestartBackoff time.Duration // restart.backoff
}

// Default returns the settings of a job that sets none.
func Default() Settings {
	return Settings{
		Standbys:           1,
		MemoryBytes:        256 << 20,
		BufferBytes:        32 << 10,
		SpillTrigger:       0.4,
		SpillPoll:          100 * time.Millisecond,
		Prefetch:           10,
		BuffersPerChannel:  10,
		BuffersPerGate:     200,
		CausalSteal:        0.2,
		CausalBufferBytes:  32 << 10,
		CausalBuffers:      100,
		CausalPrune:        true,
		CausalDepth:        1,
		Granularity:        5 * time.Millisecond,
		FlushDelay:         2 * time.Millisecond,
		CheckpointInterval: time.Second,
		CheckpointTimeout:  10 * time.Minute,
		CheckpointPatience: 5 * time.Minute,
		CloseTimeout:       3 * time.Second,
		FailureTimeout:     5 * time.Second,
		RestartLimit:       10,
		RestartBackoff:     100 * time.Millisecond,
	}
}

// ReplaysExactly reports that a task can restart alone, and nobody is the wiser.
func (s Settings) ReplaysExactly() bool { return s.Guarantee == ExactlyOnce && !s.FullFailover }
