package settings

import "github.com/reprise-stream/reprise/internal/storage/spill"

type (
	// Guarantee is a value of guarantee.
	Guarantee string
	// Failover is a value of failover.
	Failover string
	// SinkCommit is a value of sink.commit.
	SinkCommit string
	// SinkStability is a value of sink.stability.
	SinkStability string
	// InDoubt is a value of sink.in-doubt.
	InDoubt string
	// InflightType is a value of inflight.type.
	InflightType string
	// SpillPolicy is a value of inflight.spill.policy.
	SpillPolicy string
	// SpillCompression is a value of inflight.spill.compression.
	SpillCompression string
	// CausalEncoding is a value of causal.encoding.
	CausalEncoding string
)

// The values of those types. The root package documents each under the same name.
const (
	ExactlyOnce Guarantee = "exactly-once"
	AtLeastOnce Guarantee = "at-least-once"
	AtMostOnce  Guarantee = "at-most-once"

	StandbyFailover Failover = "standby"
	FullFailover    Failover = "full"

	CommitAtCheckpoints SinkCommit = "checkpoint"
	CommitImmediately   SinkCommit = "immediate"

	Journalled SinkStability = "journalled"
	Replicated SinkStability = "replicated"

	StopInDoubt     InDoubt = "stop"
	ContinueInDoubt InDoubt = "continue"

	Spillable InflightType = "spillable"
	InMemory  InflightType = "inmemory"

	SpillOnAvailability SpillPolicy = "availability"
	SpillEagerly        SpillPolicy = "eager"

	SpillUncompressed SpillCompression = "none"
	SpillS2           SpillCompression = "s2"
	SpillZstd         SpillCompression = "zstd"

	HierarchicalDeltas CausalEncoding = "hierarchical"
	FlatDeltas         CausalEncoding = "flat"
)

// Codec returns the compression in the form that package spill takes.
func (c SpillCompression) Codec() spill.Compression {
	switch c {
	case SpillS2:
		return spill.S2
	case SpillZstd:
		return spill.Zstd
	}
	return spill.NoCompression
}
