// Package settings holds the engine's settings, with their keys, defaults and checks.
package settings

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// Settings is reprise.Config, which documents each field, for the packages that cannot
// import the root. One converts to the other, so the compiler keeps them alike.
type Settings struct {
	Parallelism int
	Guarantee   Guarantee
	Failover    Failover
	Standbys    int

	SinkCommit    SinkCommit
	SinkStability SinkStability
	InDoubt       InDoubt

	Memory          int64
	BufferSize      int64
	FlushDelay      time.Duration
	TimeGranularity time.Duration

	CheckpointInterval time.Duration
	CheckpointTimeout  time.Duration
	CheckpointPatience time.Duration

	CloseTimeout time.Duration

	FailureTimeout time.Duration
	RestartLimit   int
	RestartBackoff time.Duration

	StateDir       string
	TemporaryState bool
	StateMemory    int64
	StateStore     *state.Driver
	Checkpoints    *checkpoint.Driver
	Restore        string
	DropSteps      []string
	FallBack       bool
	FormerName     string

	InflightType      InflightType
	SpillDir          string
	SpillPolicy       SpillPolicy
	SpillTrigger      float64
	SpillPoll         time.Duration
	SpillCompression  SpillCompression
	Prefetch          int
	BuffersPerChannel int
	BuffersPerGate    int

	CausalDepth      int
	CausalSteal      float64
	CausalBufferSize int64
	CausalBuffers    int
	CausalPrune      bool
	CausalEncoding   CausalEncoding

	CPUShare float64

	Name            string
	Zone            string
	Listen          string
	Advertise       string
	ClusterName     string
	Cluster         *registry.Driver
	Peers           []string
	Coordinator     string
	Workers         int
	CoordinatorOnly bool

	TLSCert  string
	TLSKey   string
	TLSCA    string
	Insecure bool

	Logger *slog.Logger
}

// Default returns the settings of a job that sets none.
func Default() Settings {
	return Settings{
		Guarantee:          ExactlyOnce,
		Failover:           StandbyFailover,
		Standbys:           1,
		SinkCommit:         CommitAtCheckpoints,
		SinkStability:      Journalled,
		InDoubt:            StopInDoubt,
		Memory:             256 << 20,
		BufferSize:         32 << 10,
		FlushDelay:         2 * time.Millisecond,
		TimeGranularity:    5 * time.Millisecond,
		CheckpointInterval: time.Second,
		CheckpointTimeout:  10 * time.Minute,
		CheckpointPatience: 5 * time.Minute,
		CloseTimeout:       3 * time.Second,
		FailureTimeout:     5 * time.Second,
		RestartLimit:       10,
		RestartBackoff:     100 * time.Millisecond,
		StateMemory:        4 << 30,
		InflightType:       Spillable,
		SpillPolicy:        SpillOnAvailability,
		SpillTrigger:       0.4,
		SpillPoll:          100 * time.Millisecond,
		SpillCompression:   SpillUncompressed,
		Prefetch:           10,
		BuffersPerChannel:  10,
		BuffersPerGate:     200,
		CausalDepth:        1,
		CausalSteal:        0.2,
		CausalBufferSize:   32 << 10,
		CausalBuffers:      100,
		CausalPrune:        true,
		CausalEncoding:     HierarchicalDeltas,
		CPUShare:           1,
		ClusterName:        "reprise",
	}
}

// ReplaysExactly reports that a task can restart alone without changing the output.
func (s Settings) ReplaysExactly() bool {
	return s.Guarantee == ExactlyOnce && s.Failover == StandbyFailover
}

// LeastSilence is for how long a process must be silent to count as cut off. Shorter pauses than
// half a second are usual, and a longer failure.timeout says that longer ones are.
func (s Settings) LeastSilence() time.Duration {
	return max(s.FailureTimeout/10, min(s.FailureTimeout, 500*time.Millisecond))
}

// Elects reports that any worker can be the coordinator.
func (s Settings) Elects() bool { return s.Cluster != nil || len(s.Peers) > 0 }

// AwaitedWorkers is how many workers the job waits for.
func (s Settings) AwaitedWorkers() int { return cmp.Or(s.Workers, len(s.Peers), 1) }

// TasksPerStep is Parallelism, with its default filled in.
func (s Settings) TasksPerStep() int { return cmp.Or(s.Parallelism, s.AwaitedWorkers()) }
