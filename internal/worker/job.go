package worker

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/worker/hosted"
)

// jobAt returns the job at a parallelism, or for 0 as it was started.
func (cfg *Config) jobAt(rescaled int) (*hosted.Job, error) {
	if rescaled == 0 {
		return hosted.NewJob(0, cfg.Topology, cfg.Repository, cfg.Settings)
	}
	graph, err := cfg.Compile(rescaled)
	if err != nil {
		return nil, fmt.Errorf("the job was rescaled to %d: %w", rescaled, err)
	}
	return cfg.jobOf(rescaled, graph)
}

func (cfg *Config) jobOf(rescaled int, graph *plan.Graph) (*hosted.Job, error) {
	return hosted.NewJob(rescaled, topology.New(graph), cfg.Repository.For(graph), cfg.Settings)
}

// jobIn returns the job by whose numbers a view goes.
func (n *Node) jobIn(v *protocol.View) (job *hosted.Job, err error) {
	job = n.job
	if v.Rescaled != job.Rescaled {
		job, err = n.cfg.jobAt(v.Rescaled)
	}
	if err == nil && !v.Fits(len(job.Topology.Tasks)) {
		err = errors.New("the coordinator's record does not fit the job that it names")
	}
	return job, err
}

func (cfg *Config) signature(job *hosted.Job) protocol.JobSignature {
	s := cfg.Settings
	signature := protocol.JobSignature{
		Job: cfg.Topology.Graph.Name, Graph: cfg.Topology.Fingerprint(), FailureTimeout: s.FailureTimeout,
		Settings: fmt.Sprintf("parallelism=%v guarantee=%s failover=%s causal.depth=%d network.buffer-size=%d",
			cfg.Topology.Parallelism(), s.Guarantee, s.Failover, s.CausalDepth, s.BufferSize),
	}
	if !job.Immediate.IsEmpty() {
		signature.Settings += fmt.Sprintf(" sink.commit=immediate in tasks %v, replicated: %t", job.Immediate.ToArray(), s.SinkStability == settings.Replicated)
	}
	return signature
}
