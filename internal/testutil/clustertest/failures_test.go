//go:build integration

package clustertest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/netns"
)

func TestTheCoordinatorIsKilled(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 3, 1)
		victim := s.Coordinator()
		victim.Kill()
		s.AwaitStable(s.allBut(victim)...)
		require.NotEmpty(t, s.Recoveries())
		victim.Start()
		assert.GreaterOrEqual(t, s.finish(), 2)
	})
}

func TestTheNextCoordinatorIsKilledDuringTheRecovery(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 4, 2)
		release := s.Hold()
		recovering := func() bool {
			return slices.ContainsFunc(s.Status().Recoveries, func(r reprise.Recovery) bool { return !r.Live })
		}
		// Only a source's recovery is held, so the first victim must run one.
		first := s.Coordinator()
		require.True(t, slices.ContainsFunc(s.Status().Chains[0].Tasks, func(task reprise.TaskStatus) bool { return task.Worker == first.Name }))
		first.Kill()
		s.Await("the second coordinator to begin the recovery", recovering)
		second := s.Coordinator()
		second.Kill()
		s.Await("the third to take it up", recovering)
		release()
		s.AwaitStable(s.allBut(first, second)...)
		first.Start()
		second.Start()
		assert.GreaterOrEqual(t, s.finish(), 2)
	})
}

// The old coordinator lives on, and can tell every worker what it likes.
func TestTheCoordinatorIsCutOffFromEtcdButNotFromTheWorkers(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 3, 1)
		old := s.Coordinator()
		s.Note("cut", old.Name, "off from etcd")
		heal := s.partition([]*netns.Host{old.Host}, s.etcdHosts())
		s.Await("another coordinator to commit", func() bool {
			status := s.Status()
			return status.Coordinator != old.Name && status.Checkpoints >= 3
		})
		s.Note("heal")
		heal()
		s.awaitLeases(len(s.Workers))
		assert.GreaterOrEqual(t, s.finish(), 2)
	})
}

func TestEtcdsLeaderIsKilled(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 3, 1)
		s.Note("kill etcd's leader")
		s.etcd.Leader().Kill()
		s.etcd.Leader()
		s.finish()
		assert.Empty(t, s.Recoveries())
	})
}

func TestRecordsFlowWhileEtcdIsDown(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 3, 1)
		s.Note("kill all of etcd")
		for _, n := range s.etcd.Nodes {
			n.Kill()
		}
		// The outage outlasts the leases, and failure.timeout.
		goal := s.Progress().Released + int64((lease+time.Second).Seconds()*rate)
		s.Await("new rows to reach the sink", func() bool { return s.Progress().Sunk >= goal })
		if commit == "immediate" {
			s.Await("those to be committed", func() bool { return s.Progress().Committed >= goal })
		}
		s.Note("start etcd")
		for _, n := range s.etcd.Nodes {
			n.Start()
		}
		s.awaitLeases(len(s.Workers))
		s.finish()
		assert.Empty(t, s.Recoveries())
	})
}

// It is the coordinator's zone. Its workers still reach each other, S3 and the sink.
func TestAZoneIsCutOff(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		s := deploy(t, commit, 2*zones, 2)
		zoneOf := map[string]string{}
		for _, w := range s.Workers {
			zoneOf[w.Name] = w.Settings["worker.zone"]
		}
		for _, task := range Tasks(s.AwaitStable(s.Workers...)) {
			require.NotEqual(t, zoneOf[task.Worker], zoneOf[task.Standbys[0]])
		}
		lost := zoneOf[s.Coordinator().Name]
		hosts := map[bool][]*netns.Host{}
		var survivors []*Worker
		for _, w := range s.Workers {
			inside := zoneOf[w.Name] == lost
			hosts[inside] = append(hosts[inside], w.Host)
			if !inside {
				survivors = append(survivors, w)
			}
		}
		for zone, host := range s.etcdHosts() {
			inside := zoneName(zone) == lost
			hosts[inside] = append(hosts[inside], host)
		}
		s.Note("cut off", lost)
		heal := s.partition(hosts[true], hosts[false])
		s.AwaitStable(survivors...)
		s.Note("heal")
		heal()
		assert.GreaterOrEqual(t, s.finish(), 2)
	})
}
