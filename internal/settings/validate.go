package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/netio"
)

// Validate reports every bad value and every conflict, by key, one to a line.
func (s Settings) Validate() error {
	if s.BufferSize == 0 && s.CausalBufferSize == 0 {
		return errors.New("the Config lacks its defaults; start from reprise.DefaultConfig()")
	}
	var problems problems
	bad := map[string]bool{}
	for _, row := range s.table() {
		if err := row.check(); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", row.key, err))
			bad[row.key] = true
		}
	}
	// Sums over values that are out of range would only repeat those errors.
	if !bad["memory"] && !bad["network.buffer-size"] &&
		!bad["causal.memory-steal"] && !bad["causal.buffer-size"] && !bad["causal.buffers-per-job"] {
		s.checkMemory(&problems)
	}
	s.checkCluster(&problems)
	s.checkPort(&problems)
	return errors.Join(problems...)
}

type problems []error

func (p *problems) addIf(conflict bool, message string) {
	if conflict {
		*p = append(*p, errors.New(message))
	}
}

// minNetworkBuffers is the least that lets one task read, write and replay.
const minNetworkBuffers = 8

func (s Settings) checkMemory(p *problems) {
	causalBuffers := min(int64(s.CausalBuffers), int64(s.CausalSteal*float64(s.Memory))/s.CausalBufferSize)
	if causalBuffers == 0 && s.Guarantee == ExactlyOnce && s.Failover == StandbyFailover {
		*p = append(*p, fmt.Errorf("causal.memory-steal: %v of memory=%s is less than one causal.buffer-size=%s",
			s.CausalSteal, formatSize(s.Memory), formatSize(s.CausalBufferSize)))
	}
	if s.Memory-causalBuffers*s.CausalBufferSize < minNetworkBuffers*s.BufferSize {
		*p = append(*p, fmt.Errorf("memory: %s, less the share of causal logs, holds fewer than %d buffers of network.buffer-size=%s",
			formatSize(s.Memory), minNetworkBuffers, formatSize(s.BufferSize)))
	}
}

func (s Settings) checkCluster(p *problems) {
	alone, joins, own := s.Listen == "", s.Coordinator != "", cmp.Or(s.Advertise, s.Listen)
	p.addIf(alone && joins, "cluster.coordinator: a worker also needs cluster.listen, so that the others can reach it")
	p.addIf(alone && s.Elects(), "cluster.listen: it is needed with cluster.peers or etcd, so that the others can reach this worker")
	p.addIf(alone && s.Workers > 1, "cluster.workers: more than one worker needs cluster.listen")
	p.addIf(alone && s.CoordinatorOnly, "cluster.coordinator-only: workers cannot join without cluster.listen")
	p.addIf((joins || s.Elects()) && s.StateDir == "" && s.Checkpoints == nil, "state.dir: a worker needs the folder that holds the coordinator's checkpoints")
	p.addIf(joins && s.CoordinatorOnly, "cluster.coordinator-only: cluster.coordinator says that another process is the coordinator")
	p.addIf(joins && s.Coordinator == own, "cluster.coordinator: it equals cluster.listen; leave it empty in the coordinator's own process")
	p.addIf(joins && s.Elects(), "cluster.coordinator: with cluster.peers or etcd the coordinator is elected; leave it empty")
	p.addIf(s.CoordinatorOnly && s.Elects(), "cluster.coordinator-only: an elected coordinator is one of the workers")
	p.addIf(s.Cluster != nil && len(s.Peers) > 0, "cluster.peers: with etcd the workers find each other; leave it empty")
	if len(s.Peers) > 0 {
		p.addIf(!alone && !slices.Contains(s.Peers, own), fmt.Sprintf("cluster.peers: it lacks this worker's own address, %.80q", own))
		p.addIf(len(slices.Compact(slices.Sorted(slices.Values(s.Peers)))) < len(s.Peers), "cluster.peers: it has an address twice")
		p.addIf(s.Workers > len(s.Peers), "cluster.workers: the job would wait for more workers than cluster.peers lists")
	}
	p.addIf(s.SinkCommit == CommitImmediately && s.Guarantee != ExactlyOnce, "sink.commit: immediate needs guarantee=exactly-once")
	if s.SinkStability == Replicated {
		p.addIf(s.CausalDepth < 1 || !joins && s.CausalDepth >= s.AwaitedWorkers(), "sink.stability: replicated needs a causal.depth of at least 1, and below cluster.workers")
		p.addIf(s.Failover == FullFailover, "sink.stability: failover=full would drop the replicas")
	}
}

func (s Settings) checkPort(p *problems) {
	for _, file := range []struct{ key, path string }{{"tls.cert", s.TLSCert}, {"tls.key", s.TLSKey}, {"tls.ca", s.TLSCA}} {
		p.addIf(s.usesTLS() && file.path == "", file.key+": it is not set; TLS needs tls.cert, tls.key and tls.ca")
		// Settings are shown in reports, so a key must never be taken for a path.
		p.addIf(strings.Contains(file.path, "-----BEGIN"), file.key+": it must be the path of a file, not what the file holds")
	}
	p.addIf(s.usesTLS() && s.Insecure, "cluster.insecure: it conflicts with TLS, whose checks cannot be turned off; drop one of the two")
	p.addIf(s.Advertise != "" && s.Listen == "", "cluster.advertise: it needs cluster.listen")
	p.addIf(namesNoHost(s.Advertise), "cluster.advertise: the others dial this address, so it must name a host, as in 10.0.0.5:7400")
	p.addIf((s.Coordinator != "" || s.Elects()) && s.Advertise == "" && namesNoHost(s.BindAddress()),
		"cluster.listen: the others dial this address, so a worker must name its own host, as in 10.0.0.5:7400, here or in cluster.advertise")

	checkExposure := func(key string, addrs ...string) {
		for _, addr := range addrs {
			if !s.mayLeaveLoopback() && leavesLoopback(addr) {
				*p = append(*p, fmt.Errorf("%s: %s: %w", key, addr, netio.ErrExposed))
				return
			}
		}
	}
	checkExposure("cluster.listen", s.Listen)
	checkExposure("cluster.advertise", s.Advertise)
	checkExposure("cluster.coordinator", s.Coordinator)
	checkExposure("cluster.peers", s.Peers...)
}

func (s Settings) usesTLS() bool { return s.TLSCert != "" || s.TLSKey != "" || s.TLSCA != "" }

func (s Settings) mayLeaveLoopback() bool { return s.usesTLS() || s.Insecure }

// BindAddress reads a Listen without a host as all that the settings allow.
func (s Settings) BindAddress() string {
	if strings.HasPrefix(s.Listen, ":") && !s.mayLeaveLoopback() {
		return netio.Loopback + s.Listen
	}
	return s.Listen
}

// leavesLoopback resolves no name. The port checks again what it binds and dials.
func leavesLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && host != "" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}

// namesNoHost reports an address such as ":7400" or "0.0.0.0:7400". Dialled from
// another machine, it would lead back to that machine.
func namesNoHost(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && (host == "" || net.ParseIP(host).IsUnspecified())
}

// CheckSameProcess refuses a job's settings that contradict its engine's.
func (s Settings) CheckSameProcess(job Settings) error {
	var problems []error
	ours, theirs := s.table(), job.table()
	for i, row := range ours {
		switch row.key {
		case "cpu.share", "worker.name", "worker.zone", "cluster.listen", "cluster.advertise", "cluster.name", "cluster.insecure", "tls.cert", "tls.key", "tls.ca":
			if row.format() != theirs[i].format() {
				problems = append(problems, fmt.Errorf("%s: it holds for all jobs of an engine, and this one was opened with %q", row.key, row.format()))
			}
		}
	}
	return errors.Join(problems...)
}
