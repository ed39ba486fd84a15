package reprise

import "github.com/reprise-stream/reprise/internal/settings"

// A Guarantee says what a failure may do to the output.
type Guarantee = settings.Guarantee

const (
	// ExactlyOnce leaves the output as if nothing had failed.
	ExactlyOnce Guarantee = settings.ExactlyOnce
	// AtLeastOnce keeps no causal logs, and may repeat records.
	AtLeastOnce Guarantee = settings.AtLeastOnce
	// AtMostOnce keeps no in-flight log either, and may lose records.
	AtMostOnce Guarantee = settings.AtMostOnce
)

// Failover says which tasks restart after a failure.
type Failover = settings.Failover

const (
	// StandbyFailover replaces only the lost tasks, while the others keep running.
	StandbyFailover Failover = settings.StandbyFailover
	// FullFailover rolls every task back to the last checkpoint.
	FullFailover Failover = settings.FullFailover
)

// SinkCommit says when output becomes visible.
type SinkCommit = settings.SinkCommit

const (
	// CommitAtCheckpoints holds output until a checkpoint covers it.
	CommitAtCheckpoints SinkCommit = settings.CommitAtCheckpoints
	// CommitImmediately releases output as soon as a replay is sure to repeat it.
	CommitImmediately SinkCommit = settings.CommitImmediately
)

// SinkStability says where the determinants of immediate output are kept safe.
type SinkStability = settings.SinkStability

const (
	// Journalled writes them beside the checkpoints. That outlasts any failure.
	Journalled SinkStability = settings.Journalled
	// Replicated sends them to CausalDepth other workers, and outlasts as many deaths.
	Replicated SinkStability = settings.Replicated
)

// InDoubt says what to do about visible output that the job cannot reproduce.
type InDoubt = settings.InDoubt

const (
	// StopInDoubt ends the job with an error that says which output that is.
	StopInDoubt InDoubt = settings.StopInDoubt
	// ContinueInDoubt goes on from the last checkpoint, which can repeat or contradict it.
	ContinueInDoubt InDoubt = settings.ContinueInDoubt
)

// An InflightType says where sent frames are kept for replay.
type InflightType = settings.InflightType

const (
	// Spillable moves frames to disk, as the SpillPolicy says.
	Spillable InflightType = settings.Spillable
	// InMemory uses no disk. When it fills, it slows the sources down.
	InMemory InflightType = settings.InMemory
)

// A SpillPolicy says when sent frames are written to disk.
type SpillPolicy = settings.SpillPolicy

const (
	// SpillOnAvailability writes once the pool runs low.
	SpillOnAvailability SpillPolicy = settings.SpillOnAvailability
	// SpillEagerly writes every frame at once.
	SpillEagerly SpillPolicy = settings.SpillEagerly
)

// A SpillCompression is a way to shrink the frames that are written to disk.
type SpillCompression = settings.SpillCompression

const (
	// SpillUncompressed writes them as they are.
	SpillUncompressed SpillCompression = settings.SpillUncompressed
	// SpillS2 is several times faster than SpillZstd.
	SpillS2 SpillCompression = settings.SpillS2
	// SpillZstd writes the fewest bytes.
	SpillZstd SpillCompression = settings.SpillZstd
)

// A CausalEncoding is a layout for the parts of causal logs that a frame carries.
type CausalEncoding = settings.CausalEncoding

const (
	// HierarchicalDeltas groups the parts by task, and writes shared ids once.
	HierarchicalDeltas CausalEncoding = settings.HierarchicalDeltas
	// FlatDeltas gives each part its full id.
	FlatDeltas CausalEncoding = settings.FlatDeltas
)
