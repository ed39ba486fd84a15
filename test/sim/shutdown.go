package sim

import (
	"slices"
	"time"
)

// A shutdown is a clean end of all workers at once. None starts again until it is over.
type shutdown struct {
	Fault
	leaving  []*process
	deadline time.Duration
	// running says that all were members of a running job when it began.
	running bool
}

func (w *world) beginShutdown(f Fault) {
	if w.shutdown != nil {
		return
	}
	s := &shutdown{Fault: f, leaving: slices.Clone(w.slots), deadline: w.now + 2*w.Settings.CloseTimeout}
	if w.CoordinatorOnly {
		s.leaving = s.leaving[1:] // It has to outlast its workers.
	}
	s.running = !slices.ContainsFunc(s.leaving, func(p *process) bool { return len(p.node.View().Tasks) == 0 })
	w.shutdown = s
	closes := w.oneIn(2)
	for _, p := range s.leaving {
		w.leave(p, closes, w.upTo(f.Duration), func() {})
	}
	w.awaitShutdown()
}

func (w *world) awaitShutdown() {
	s := w.shutdown
	w.disturbed(0)
	if w.over() {
		return
	}
	if w.now < s.deadline && slices.ContainsFunc(s.leaving, func(p *process) bool { return !p.dead }) {
		w.after(ms, nil, w.awaitShutdown)
		return
	}
	w.shutdown = nil
	rests := w.view == nil || w.view.Ended || len(w.view.Tasks) == 0 && len(w.view.OutputCommit.Abandoned) == 0
	switch {
	case rests && s.running:
		w.count(CleanEnds, 1)
		w.replayedAtRest = new(w.result.Counts[ReplayedSourceReads])
	case s.running && w.struck == 1:
		w.violate("all workers have left at once, and the job took no last checkpoint")
	}
	w.killAll(s.Duration)
	if s.Kind != Upgrade {
		return
	}
	w.count(Count(Upgrade), 1)
	w.code++
	w.changeJob()
	if !rests {
		w.interrupted()
	}
}
