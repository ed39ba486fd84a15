package settings

import "github.com/reprise-stream/reprise/internal/storage/spill"

// The types of the settings that take one of a few words.
type (
	Guarantee        string
	Failover         string
	SinkCommit       string
	SinkStability    string
	InDoubt          string
	InflightType     string
	SpillPolicy      string
	SpillCompression string
	CausalEncoding   string
)

// Their values. The root package documents each under the same name.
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
