package sim

import (
	"slices"
	"time"
)

// A FaultKind is a way in which the world goes wrong.
type FaultKind string

// The kinds of fault.
const (
	// Kill ends a process, whose connections are reset.
	Kill FaultKind = "kills"
	// MachineLoss ends a process without a word to its peers.
	MachineLoss FaultKind = "silent deaths"
	// Crash ends a process between two of its next disk operations.
	Crash FaultKind = "crashes between disk operations"
	// PowerLoss ends every process, and tears or loses what was not synced.
	PowerLoss FaultKind = "power losses"
	// Rescale stops the job or ends every process, and starts them at another parallelism.
	Rescale FaultKind = "restarts at another parallelism"
	// LiveRescale asks the running job for another parallelism.
	LiveRescale FaultKind = "requests to rescale"
	// Drain has a process hand over its tasks, and then restarts it.
	Drain FaultKind = "drains"
	// RollingRestart drains every process in turn.
	RollingRestart FaultKind = "rolling restarts"
	// Isolation cuts a machine off from all others, and from the service.
	Isolation FaultKind = "isolated machines"
	Pause     FaultKind = "pauses"
	Partition FaultKind = "one-way partitions"
	// ConnectorFailure fails one call of a source or sink.
	ConnectorFailure FaultKind = "connector failures"

	Reset     FaultKind = "broken connections"
	Garble    FaultKind = "garbled frames"
	SlowLink  FaultKind = "slow links"
	ClockJump FaultKind = "clock jumps"
	FullDisk  FaultKind = "full disks"
	// ServiceOutage takes the service of elections from all, and CutFromService from one.
	ServiceOutage  FaultKind = "outages of the election service"
	CutFromService FaultKind = "processes cut off from the election service"
)

// harmless reports that a fault must not restart any task.
func (k FaultKind) harmless() bool {
	return slices.Contains([]FaultKind{Reset, Garble, SlowLink, ClockJump, FullDisk, ServiceOutage, CutFromService}, k)
}

// A Cue is a moment that a fault waits for.
type Cue uint8

// The moments at which a fault is most likely to find a mistake.
const (
	AtOnce Cue = iota
	OnRecovery
	OnBarrier
	OnCheckpoint
	// OnChange is a new coordinator, a handover about to happen or just done, or a rescale.
	OnChange
	// OnElection is any coordinator's first view.
	OnElection
)

// A Fault strikes at its first Cue after a time.
type Fault struct {
	Kind FaultKind
	At   time.Duration
	Cue  Cue
	// Slot is the machine that it strikes. The coordinator's is 0; an elected one
	// trades places with the first machine.
	Slot     int
	Duration time.Duration
}

// faults is those that are waiting for their cue.
type faults struct {
	armed []Fault
	// calmFrom is when the last fault so far has run its course.
	calmFrom time.Duration
	rescaled bool
	// savepoint, if set, is where every coordinator is told to restore from.
	savepoint string
}

func (w *world) disturbed(d time.Duration) { w.calmFrom = max(w.calmFrom, w.now+d) }

func (w *world) scheduleFaults() {
	for _, f := range w.Faults {
		w.after(f.At, nil, func() {
			if f.Cue == AtOnce {
				w.strike(f)
			} else {
				w.armed = append(w.armed, f)
			}
		})
	}
}

// spring sets off the first fault that waits for a cue.
func (w *world) spring(cue Cue) {
	if at := slices.IndexFunc(w.armed, func(f Fault) bool { return f.Cue == cue }); at >= 0 {
		f := w.armed[at]
		w.armed = slices.Delete(w.armed, at, at+1)
		w.after(w.upTo(pick(w.random, w.Latency, 4*w.Latency, 3*time.Millisecond)), nil, func() { w.strike(f) })
	}
}

func (w *world) strike(f Fault) {
	p := w.slots[f.Slot]
	if lead := w.coordinator(); f.Slot == 0 {
		p = lead
	} else if p == lead {
		p = w.slots[0]
	}
	if w.over() || p.dead {
		return
	}
	w.note("FAULT %s: %s for %v", f.Kind, p.name, f.Duration)
	w.disturbed(f.Duration)
	switch f.Kind {
	case Kill, MachineLoss:
		w.die(p, f)
	case Crash:
		p.files.CrashAfter(w.random.IntN(30), func() { w.die(p, f) })
	case PowerLoss:
		w.killAll(f)
		w.checkpoints.PowerLoss()
		w.outside.losePower()
	case Rescale:
		w.rescale(f)
	case LiveRescale:
		w.rescaleLive(p)
	case Drain:
		w.drain(p, f.Duration, func() {})
	case RollingRestart:
		w.roll(0, f.Duration)
	case Isolation:
		w.isolate(p, f.Duration)
	case ServiceOutage:
		w.count(Count(f.Kind), 1)
		w.service.downUntil = max(w.service.downUntil, w.now+f.Duration)
	case CutFromService:
		w.count(Count(f.Kind), 1)
		p.cutFromService(f.Duration)
	case Pause:
		w.count(Count(f.Kind), 1)
		p.paused = true
		p.missRenewals(f.Duration)
		w.after(f.Duration, nil, p.resume)
	case ConnectorFailure:
		w.outside.failIn = 1 + w.random.IntN(20)
	case ClockJump:
		w.count(Count(f.Kind), 1)
		p.skew += pick[time.Duration](w.random, -1, 1) * w.upTo(pick(w.random, 10*time.Millisecond, time.Hour))
	case FullDisk:
		w.count(Count(f.Kind), 1)
		full := pick(w.random, w.checkpoints, w.spills)
		full.SetFull(true)
		w.after(f.Duration, nil, func() { full.SetFull(false) })
	default:
		w.strikeNetwork(p, f)
	}
}

func (w *world) strikeNetwork(p *process, f Fault) {
	if len(p.conns) == 0 {
		return
	}
	c := pick(w.random, p.conns...)
	switch way := pick(w.random, c.in, c.far.in, c.far.in); f.Kind {
	case Garble:
		way.garble = true
		return
	case Reset:
		c.Close()
	case SlowLink:
		way.slowUntil = w.now + f.Duration
	case Partition:
		way.cutUntil = w.now + f.Duration
	}
	w.count(Count(f.Kind), 1)
}

func (w *world) isolate(p *process, d time.Duration) {
	w.count(Count(Isolation), 1)
	p.cutFromService(d)
	for other := range w.slots {
		for _, way := range []*way{w.way(p.slot, other), w.way(other, p.slot)} {
			way.cutUntil = max(way.cutUntil, w.now+d)
		}
	}
}

func (w *world) die(p *process, f Fault) {
	if p.dead || w.over() {
		return
	}
	w.count(Count(f.Kind), 1)
	if recoveries := w.coordinator().node.Status().Recoveries; len(recoveries) > 0 && recoveries[len(recoveries)-1].Live == 0 {
		w.count(DeathsInRecovery, 1)
	}
	if w.view != nil && w.outside.lastBarrier > uint64(w.view.Settled) {
		w.count(DeathsInCheckpoint, 1)
	}
	if f.Cue == OnCheckpoint {
		w.count(DeathsAtCompletion, 1)
	}
	w.kill(p, f.Kind == MachineLoss, f.Duration)
}

func (w *world) killAll(f Fault) {
	w.count(Count(f.Kind), 1)
	for _, p := range w.slots {
		w.kill(p, false, w.upTo(f.Duration))
	}
}
