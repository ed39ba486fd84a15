package sim

import (
	"math/rand/v2"
	"time"

	"github.com/reprise-stream/reprise/internal/settings"
)

// bias turns some scenarios into those that chance alone would seldom draw.
func (s *Scenario) bias(r *rand.Rand) {
	switch n := r.IntN(200); {
	case n < 2:
		s.manyKeys(r)
	case n < 16:
		s.changeBetweenCheckpoints(r)
	case n < 28:
		s.killDuringReplay(r)
	case n < 32, n >= 184: // Few of these leave the claim as the only trace of a frame.
		s.killAfterClaim(r)
	case n < 38:
		s.killAfterAbort(r)
	case n < 46:
		s.killBeforeArrival(r)
	case n < 50:
		s.shutDownEarly(r)
	}
}

// manyKeys makes tables grow, and timers outnumber what one step fires.
func (s *Scenario) manyKeys(r *rand.Rand) {
	s.Keys, s.Records, s.Sources, s.Pushed, s.Replies = 8000, 3000, 1, false, false
	s.Stages = []Stage{pick(r, Stamp, Remember), pick(r, Window, Deduplicate, Relay)}
	s.Settings.BufferSize, s.Settings.Memory = 4096, 1<<20
}

// changeBetweenCheckpoints changes the program while its journals hold pushes and marks.
func (s *Scenario) changeBetweenCheckpoints(r *rand.Rand) {
	s.Pushed, s.Replies = true, r.IntN(3) > 0
	s.Settings.CheckpointInterval = pick(r, 25*ms, time.Minute)
	s.Stages = s.Stages[:1]
	s.Faults[0] = Fault{Kind: pick(r, ChangedJob, ChangedCode), At: s.Span * 3 / 4, Duration: 5 * ms}
}

// shutDownEarly gives the job so much to do that it cannot finish in place of a clean end.
func (s *Scenario) shutDownEarly(r *rand.Rand) {
	s.Span, s.Settings.CheckpointInterval = 5*s.Settings.CloseTimeout, time.Minute
	s.Settings.FailureTimeout, s.Settings.TimeGranularity, s.Settings.SpillPoll = time.Second, 5*ms, 100*ms
	s.Records, s.Stages = 30, s.Stages[:1]
	s.Faults = []Fault{{Kind: pick(r, Shutdown, Upgrade), At: s.Span / 10, Duration: 5 * ms}}
}

// localOnly makes a small cluster in which every recovery must be local, so that a log which
// comes up short shows. It returns a worker.
func (s *Scenario) localOnly(r *rand.Rand, parallelism int, stages ...Stage) (slot int) {
	set := &s.Settings
	s.Workers, s.Parallelism, s.CoordinatorOnly, s.Election, s.Scatter = pick(r, 4, 5), parallelism, true, Fixed, true
	s.Pushed, s.Replies, s.Sources, s.Records, s.Span, s.Stages = false, false, 1, 60, 80*ms, stages
	set.SinkCommit, set.SinkStability = settings.CommitAtCheckpoints, settings.Journalled
	set.Failover, set.CausalDepth = settings.StandbyFailover, -1
	set.CheckpointInterval, set.CausalBuffers, set.CausalBufferSize, set.Memory = time.Minute, 64, 1024, 256<<10
	return 1 + r.IntN(s.Workers)
}

// killDuringReplay leaves a worker with only what it has gathered. The job is a row of single
// tasks, so that most workers hold no logs otherwise.
func (s *Scenario) killDuringReplay(r *rand.Rand) {
	slot := s.localOnly(r, 1, Call, Call, Call)
	s.Faults = []Fault{{Kind: Kill, At: 35 * ms, Slot: slot, Duration: 10 * ms}, {Kind: KillOthers, At: 35 * ms, Trigger: OnReplay, Duration: 10 * ms}}
}

func (s *Scenario) killAfterClaim(r *rand.Rand) {
	slot := s.localOnly(r, 2, Stamp, Stamp)
	s.Faults = []Fault{{Kind: Kill, At: 35 * ms, Slot: slot, Duration: 10 * ms}, {Kind: Kill, At: 35 * ms, Trigger: OnClaim, Duration: 10 * ms}}
}

// killAfterAbort holds barriers up until tasks have given up waiting for them, and kills some
// tasks after the barriers have come all the same.
func (s *Scenario) killAfterAbort(r *rand.Rand) {
	slot := s.localOnly(r, 3, Stamp, Stamp)
	set := &s.Settings
	set.CheckpointInterval, set.CheckpointTimeout, set.FailureTimeout, s.DiskDelay = 25*ms, 30*ms, 200*ms, ms/4
	s.Faults = []Fault{{Kind: Kill, At: 85 * ms, Slot: slot, Duration: 10 * ms}, {Kind: KillOthers, At: 85 * ms, Trigger: OnReplay, Duration: 10 * ms}}
	for worker := range s.Workers {
		s.Faults = append(s.Faults, Fault{Kind: Partition, At: 22 * ms, Slot: 1 + worker, Duration: 45 * ms})
	}
}

func (s *Scenario) killBeforeArrival(r *rand.Rand) {
	s.Faults = []Fault{{Kind: KillBeforeArrival, At: 25 * ms, Slot: s.localOnly(r, 2, Stamp, Stamp), Duration: 10 * ms}}
}
