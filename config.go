package reprise

import (
	"iter"
	"log/slog"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// A Config steers a job, and the process that it runs in. Start from [DefaultConfig], then assign fields or
// call [Config.Set]. Each field's comment ends with its key and its default.
// Sizes are in bytes.
type Config struct {
	// Parallelism is how many tasks run each step, up to 1024. Zero means one
	// for each worker. (parallelism, 0)
	Parallelism int
	// Guarantee says what a failure may do to the output. (guarantee, exactly-once)
	Guarantee Guarantee
	// Failover says which tasks restart after a failure. (failover, standby)
	Failover Failover
	// Standbys is how many spare copies of each task wait on other workers. Each
	// holds the task's state. With none, a lost task loads its checkpoint only
	// after the failure. (standbys, 1)
	Standbys int

	// SinkCommit says when output becomes visible, for the sinks that do not choose
	// for themselves. (sink.commit, checkpoint)
	SinkCommit SinkCommit
	// SinkStability says what immediate output waits for. (sink.stability, journalled)
	SinkStability SinkStability
	// InDoubt says what happens if the job cannot reproduce output that is visible.
	// (sink.in-doubt, stop)
	InDoubt InDoubt

	// Memory is the size of each worker's pool of buffers, which serves the
	// network, the in-flight log and the causal logs. (memory, 256MiB)
	Memory int64
	// BufferSize is the size of one buffer, from 256 bytes to 1 MiB. Larger
	// records span several. (network.buffer-size, 32KiB)
	BufferSize int64
	// FlushDelay is the longest that output waits under load, to fill a frame or
	// share a write. An idle task sends at once. (network.flush-delay, 2ms)
	FlushDelay time.Duration
	// TimeGranularity is how often the clock that steps read may advance. Every
	// advance is logged. (time.granularity, 5ms)
	TimeGranularity time.Duration

	// CheckpointInterval is the time between checkpoints. A longer one means
	// fewer snapshots, but later commits, a larger in-flight log and more to
	// replay. (checkpoint.interval, 1s)
	CheckpointInterval time.Duration
	// CheckpointTimeout is when a pending checkpoint is aborted.
	// (checkpoint.timeout, 10m)
	CheckpointTimeout time.Duration
	// CheckpointPatience is how long checkpoints may keep failing before the job
	// ends. (checkpoint.patience, 5m)
	CheckpointPatience time.Duration

	// CloseTimeout is how long Close, or the end of the context, may take to hand tasks over
	// or to commit their output. Zero ends them at once, as a failure would. (close.timeout, 3s)
	CloseTimeout time.Duration

	// FailureTimeout is the longest that a worker may be silent. One that no other hears counts
	// as dead sooner, after a tenth of this or half a second at least. (failure.timeout, 5s)
	FailureTimeout time.Duration
	// RestartLimit is how often one task may restart after failures of its
	// connectors, with no progress between them. (restart.limit, 10)
	RestartLimit int
	// RestartBackoff is the delay before the first such restart. It doubles each
	// time, up to 30 s. (restart.backoff, 100ms)
	RestartBackoff time.Duration

	// StateDir is the folder for checkpoints, which all processes of a job share.
	// Empty means .reprise/JOB under the working directory. That one stays only while the job
	// is unfinished, and has acknowledged a push or committed output. (state.dir)
	StateDir string
	// TemporaryState makes an empty StateDir mean a folder that is removed on close, with all
	// that the job has acknowledged. It is for tests. (state.temporary, false)
	TemporaryState bool
	// StateMemory is each worker's budget for keyed state. It is mapped on
	// demand, so what is unused costs nothing. (state.memory, 4GiB, or less in a container)
	StateMemory int64
	// StateStore holds keyed state. Nil means memory, outside the Go heap. It has
	// no key.
	StateStore *StateStore
	// Checkpoints holds checkpoints, for all processes of the job. Nil means
	// StateDir. It has no key.
	Checkpoints *CheckpointStore
	// Restore is the folder of a savepoint to start from. (restore.from)
	Restore string
	// DropSteps names the stored state that may be dropped, because the job no longer has
	// it: a step, step/state or step:Field. (restore.drop-steps)
	DropSteps []string
	// FallBack allows an older checkpoint when the newest is damaged, which can repeat
	// output, and what is left of a damaged journal. (restore.fall-back, false)
	FallBack bool
	// FormerName lets a renamed job take over the state and the output folders that it had
	// under that name. (restore.former-name)
	FormerName string

	// InflightType says where sent frames wait for the checkpoint that covers
	// them. (inflight.type, spillable)
	InflightType InflightType
	// SpillDir is the folder for what does not fit into memory. Empty means the
	// system's temporary folder. (spill.dir)
	SpillDir string
	// SpillPolicy says when a spillable log writes to disk.
	// (inflight.spill.policy, availability)
	SpillPolicy SpillPolicy
	// SpillTrigger is the free fraction of the pool at which SpillOnAvailability
	// starts to write. (inflight.spill.trigger, 0.4)
	SpillTrigger float64
	// SpillPoll is the longest time between two looks at that fraction.
	// (inflight.spill.poll, 100ms)
	SpillPoll time.Duration
	// SpillCompression trades processor time for fewer bytes on disk.
	// (inflight.spill.compression, none)
	SpillCompression SpillCompression
	// Prefetch is how many spilled buffers a replay reads ahead.
	// (inflight.prefetch, 10)
	Prefetch int
	// BuffersPerChannel is the in-flight log's share of the pool for each
	// receiving task. (inflight.buffers-per-channel, 10)
	BuffersPerChannel int
	// BuffersPerGate is its further share for each output of a task.
	// (inflight.buffers-per-gate, 200)
	BuffersPerGate int

	// CausalDepth is how many workers may fail between checkpoints with only
	// their tasks restarting; after more, the whole job rolls back. Logs travel
	// that many hops, so depth costs traffic. -1 means any. (causal.depth, 1)
	CausalDepth int
	// CausalSteal is the largest fraction of the pool that goes to causal logs.
	// (causal.memory-steal, 0.2)
	CausalSteal float64
	// CausalBufferSize is the size of one buffer of a causal log.
	// (causal.buffer-size, 32KiB)
	CausalBufferSize int64
	// CausalBuffers is the most buffers that a worker's causal logs take.
	// (causal.buffers-per-job, 100)
	CausalBuffers int
	// CausalPrune sends with a frame only the logs that it can depend on.
	// (causal.prune, true)
	CausalPrune bool
	// CausalEncoding is the layout of logs on the wire.
	// (causal.encoding, hierarchical)
	CausalEncoding CausalEncoding

	// CPUShare caps the share of the cores that the tasks, checkpoints and standbys of all
	// the engine's jobs take together, from 0.01 to 1. (cpu.share, 1)
	CPUShare float64

	// Name identifies this worker in logs and reports. Empty means its address.
	// (worker.name)
	Name string
	// Zone names what fails together with this worker, such as its data centre. A
	// task's standbys go to other zones. (worker.zone)
	Zone string
	// Listen is the host:port on which this process meets the others. Empty means
	// one process and no port. Without a host it is loopback, or with TLS or Insecure
	// every interface. (cluster.listen)
	Listen string
	// Advertise is the host:port that the others dial, if that is not Listen.
	// (cluster.advertise)
	Advertise string
	// ClusterName keeps apart clusters that share a network or an etcd.
	// (cluster.name, reprise)
	ClusterName string
	// Cluster elects the coordinator among the workers, and holds its record. Set at
	// most one of Cluster, Peers and Coordinator. It has no key.
	Cluster *Cluster
	// Peers lists the address of every worker, this one too. They elect the coordinator
	// through the checkpoint store. (cluster.peers)
	Peers []string
	// Coordinator is the host:port of a fixed coordinator. If nothing elects one, empty
	// means that this process is the coordinator. (cluster.coordinator)
	Coordinator string
	// Workers is how many workers the coordinator waits for before the job starts.
	// Zero means all Peers, or else one. (cluster.workers, 0)
	Workers int
	// CoordinatorOnly keeps tasks out of a fixed coordinator's process.
	// (cluster.coordinator-only, false)
	CoordinatorOnly bool

	// TLSCert is the PEM file with this worker's certificate. With TLSKey and TLSCA it
	// turns on mutual TLS. All three are read again when they change. (tls.cert)
	TLSCert string
	// TLSKey is the PEM file with the certificate's key. (tls.key)
	TLSKey string
	// TLSCA is the PEM file with the authorities that vouch for workers. (tls.ca)
	TLSCA string
	// Insecure allows addresses other than loopback without TLS. Whoever can reach the
	// port can then read and change the job's data. (cluster.insecure, false)
	Insecure bool

	// Logger receives the engine's log. Nil sends warnings and errors to slog.Default().
	// It has no key. Its handler runs on the engine's goroutines, so it should not block.
	Logger *slog.Logger
}

// DefaultConfig returns the settings for exactly-once output from one process.
func DefaultConfig() Config {
	c := Config(settings.Default())
	c.StateMemory = state.DefaultBudgetBytes(c.Memory)
	return c
}

// Set changes one setting, given as text, and changes nothing if it fails.
//
// The key is the one in the field's comment, or that of Clonos, under which a
// duration without a unit is in milliseconds. Letter case, surrounding space and
// quotes around a value are ignored, and so is the difference between ".", "-" and
// "_" in a key. Sizes are written like 16MiB or 16mb, which are the same, and
// durations like 250ms.
func (c *Config) Set(key, value string) error { return (*settings.Settings)(c).Set(key, value) }

// All yields the key and the value of every setting, as [Config.Set] takes them.
func (c Config) All() iter.Seq2[string, string] { return settings.Settings(c).All() }

// Validate reports every bad value and every conflict, by key, one to a line.
func (c Config) Validate() error { return settings.Settings(c).Validate() }

// A StateStore holds keyed state and timers in place of the default store, which
// keeps them in memory. Package store/pebble makes one. Checkpoints do not depend
// on the store, so a job can change it between runs.
type StateStore = state.Driver

// A CheckpointStore holds checkpoints in place of the state folder. Package
// store/s3 makes one.
type CheckpointStore = checkpoint.Driver

// A Cluster is a service through which a job's processes find each other and elect
// their coordinator. Package cluster/etcd makes one.
type Cluster = registry.Driver
