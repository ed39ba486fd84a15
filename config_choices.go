package reprise

// A Guarantee says what a failure may do to the output.
type Guarantee string

const (
	// ExactlyOnce leaves the output as if nothing had failed.
	ExactlyOnce Guarantee = "exactly-once"
	// AtLeastOnce keeps no causal logs, and may repeat records.
	AtLeastOnce Guarantee = "at-least-once"
	// AtMostOnce keeps no in-flight log either, and may lose records.
	AtMostOnce Guarantee = "at-most-once"
)

// Failover says which tasks restart after a failure.
type Failover string

const (
	// StandbyFailover replaces only the lost tasks, while the others keep running.
	StandbyFailover Failover = "standby"
	// FullFailover rolls every task back to the last checkpoint.
	FullFailover Failover = "full"
)

// SinkCommit says when output becomes visible.
type SinkCommit string

const (
	// CommitAtCheckpoints holds output until a checkpoint covers it.
	CommitAtCheckpoints SinkCommit = "checkpoint"
	// CommitImmediately releases output as soon as a replay is sure to repeat it.
	CommitImmediately SinkCommit = "immediate"
)

// SinkStability says where the determinants of immediate output are kept safe.
type SinkStability string

const (
	// Journalled writes them beside the checkpoints. That outlasts any failure.
	Journalled SinkStability = "journalled"
	// Replicated sends them to CausalDepth other workers, and outlasts as many deaths.
	Replicated SinkStability = "replicated"
)

// InDoubt says what to do about visible output that the job cannot reproduce.
type InDoubt string

const (
	// StopInDoubt ends the job with an error that says which output that is.
	StopInDoubt InDoubt = "stop"
	// ContinueInDoubt goes on from the last checkpoint, which can repeat or contradict it.
	ContinueInDoubt InDoubt = "continue"
)

// An InflightType says where sent frames are kept for replay.
type InflightType string

const (
	// Spillable moves frames to disk, as the SpillPolicy says.
	Spillable InflightType = "spillable"
	// InMemory uses no disk. When it fills, it slows the sources down.
	InMemory InflightType = "inmemory"
)

// A SpillPolicy says when sent frames are written to disk.
type SpillPolicy string

const (
	// SpillOnAvailability writes once the pool runs low.
	SpillOnAvailability SpillPolicy = "availability"
	// SpillEagerly writes every frame at once.
	SpillEagerly SpillPolicy = "eager"
)

// A SpillCompression is a way to shrink the frames that are written to disk.
type SpillCompression string

const (
	// SpillUncompressed writes them as they are.
	SpillUncompressed SpillCompression = "none"
	// SpillS2 is several times faster than SpillZstd.
	SpillS2 SpillCompression = "s2"
	// SpillZstd writes the fewest bytes.
	SpillZstd SpillCompression = "zstd"
)

// A CausalEncoding is a layout for the parts of causal logs that a frame carries.
type CausalEncoding string

const (
	// HierarchicalDeltas groups the parts by task, and writes shared ids once.
	HierarchicalDeltas CausalEncoding = "hierarchical"
	// FlatDeltas gives each part its full id.
	FlatDeltas CausalEncoding = "flat"
)
