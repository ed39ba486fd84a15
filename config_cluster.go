package reprise

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// elects reports that any worker can be the coordinator.
func (c Config) elects() bool { return c.Cluster != nil || len(c.Peers) > 0 }

// awaited is how many workers the job waits for.
func (c Config) awaited() int { return cmp.Or(c.Workers, len(c.Peers), 1) }

func (c Config) parallelism() int { return cmp.Or(c.Parallelism, c.awaited()) }

func (c Config) clusterConflicts() (problems []error) {
	report := func(conflict bool, message string) {
		if conflict {
			problems = append(problems, errors.New(message))
		}
	}
	alone, joins, own := c.Listen == "", c.Coordinator != "", cmp.Or(c.Advertise, c.Listen)
	report(alone && joins, "cluster.coordinator: a worker also needs cluster.listen, so that the others can reach it")
	report(alone && c.elects(), "cluster.listen: it is needed with cluster.peers or etcd, so that the others can reach this worker")
	report(alone && c.Workers > 1, "cluster.workers: more than one worker needs cluster.listen")
	report(alone && c.CoordinatorOnly, "cluster.coordinator-only: workers cannot join without cluster.listen")
	report((joins || c.elects()) && c.StateDir == "" && c.Checkpoints == nil, "state.dir: a worker needs the folder that holds the coordinator's checkpoints")
	report(joins && c.CoordinatorOnly, "cluster.coordinator-only: cluster.coordinator says that another process is the coordinator")
	report(joins && c.Coordinator == own, "cluster.coordinator: it equals cluster.listen; leave it empty in the coordinator's own process")
	report(joins && c.elects(), "cluster.coordinator: with cluster.peers or etcd the coordinator is elected; leave it empty")
	report(c.CoordinatorOnly && c.elects(), "cluster.coordinator-only: an elected coordinator is one of the workers")
	report(c.Cluster != nil && len(c.Peers) > 0, "cluster.peers: with etcd the workers find each other; leave it empty")
	if len(c.Peers) > 0 {
		report(!alone && !slices.Contains(c.Peers, own), fmt.Sprintf("cluster.peers: it lacks this worker's own address, %.80q", own))
		report(len(slices.Compact(slices.Sorted(slices.Values(c.Peers)))) < len(c.Peers), "cluster.peers: it has an address twice")
		report(c.Workers > len(c.Peers), "cluster.workers: the job would wait for more workers than cluster.peers lists")
	}
	report(c.SinkCommit == CommitImmediately && c.Guarantee != ExactlyOnce, "sink.commit: immediate needs guarantee=exactly-once")
	if c.SinkStability == Replicated {
		report(c.CausalDepth < 1 || !joins && c.CausalDepth >= c.awaited(), "sink.stability: replicated needs a causal.depth of at least 1, and below cluster.workers")
		report(c.Failover == FullFailover, "sink.stability: failover=full would drop the replicas")
	}
	return problems
}

// namesNoHost reports an address such as ":7400" or "0.0.0.0:7400". Dialled from
// another machine, it would lead back to that machine.
func namesNoHost(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && (host == "" || net.ParseIP(host).IsUnspecified())
}

// checkSameProcess refuses a job's Config that contradicts its engine's.
func (c Config) checkSameProcess(job Config) error {
	var problems []error
	ours, theirs := c.table(), job.table()
	for i, s := range ours {
		switch s.key {
		case "worker.name", "worker.zone", "cluster.listen", "cluster.advertise", "cluster.name", "cluster.insecure", "tls.cert", "tls.key", "tls.ca":
			if s.format() != theirs[i].format() {
				problems = append(problems, fmt.Errorf("%s: it holds for all jobs of an engine, and this one was opened with %q", s.key, s.format()))
			}
		}
	}
	return errors.Join(problems...)
}

// sharesStore reports that two jobs would overwrite each other's checkpoints.
func (c Config) sharesStore(other Config) bool {
	place := checkpoint.Place(c.Checkpoints, c.StateDir)
	return place != "" && place == checkpoint.Place(other.Checkpoints, other.StateDir)
}
