package window

import (
	"slices"
	"sort"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// sessions keeps all that a key has open in one value, with one timer.
//
// A record that lengthens a session leaves the timer where it is. When that fires
// too early it is set again, so timers cost per session and not per record.
type sessions[A any] struct {
	*core[A]
	cells[keySessions[A]]
	gap         int64
	keySessions keySessions[A]
	amendment   keySessions[A]
	acc         A
	spare       pool[session[A]]
}

// keySessions is the state of one key.
type keySessions[A any] struct {
	// Open is in order of time. Each starts after the one before it has ended.
	Open []session[A]
	// Stale holds the windows that were emitted and have since grown or merged.
	Stale []Span
	// Closed is the end of the last session that closed. It is kept for one more gap,
	// while a record of that session could pass for the start of a new one. For a key
	// without state it is the latest end that can have been forgotten, so that a new
	// session never grows back into an old one.
	Closed int64
	Timer  int64
}

// A session's End is one gap after its last record. A record at End still joins it.
type session[A any] struct {
	Span
	// Shown says that a result with these bounds was emitted, and Dirty that the
	// next revision has news.
	Shown, Dirty bool
	Acc          A
}

func declareSessions[K, A any](step *dag.Step) func(*core[A]) layout {
	table := dag.NewTable[K, keySessions[A]](step, "sessions")
	return func(core *core[A]) layout {
		s := &sessions[A]{core: core, cells: cells[keySessions[A]]{column(core, table)}, gap: core.spec.Kind.size}
		amendable(core, s.column, s.apply)
		return s
	}
}

func (s *sessions[A]) add(key hot.Slot, at int64) bool {
	span := Span{s.spec.Kind.clamp(at - s.spread), s.spec.Kind.clamp(at) + s.gap}
	v := &s.keySessions
	if !s.get(key, v) {
		v.Closed, v.Timer = operator.Later(s.horizon, -s.gap-1), task.MaxTime
	}
	from, to := v.touching(span)
	if span.Start <= v.Closed || from == to && span.End < s.horizon {
		return false
	}
	s.join(v, from, to, span, s.fold)
	s.setTimer(key)
	if s.increment != nil && s.column.Amends(key) {
		s.amendBy(key, session[A]{Span: span, Acc: *s.increment()})
	} else {
		s.put(key, v)
	}
	s.changed(key, 0)
	return true
}

// touching returns the places of the open sessions that an input would join.
func (v *keySessions[A]) touching(span Span) (from, to int) {
	from = sort.Search(len(v.Open), func(i int) bool { return v.Open[i].End >= span.Start })
	for to = from; to < len(v.Open) && v.Open[to].Start <= span.End; {
		to++
	}
	return from, to
}

// join makes one session of an input, which fold adds, and those that it touches.
func (s *sessions[A]) join(v *keySessions[A], from, to int, span Span, fold func(*A) bool) {
	var zero A
	s.acc = zero
	touched := v.Open[from:to]
	if len(touched) > 0 {
		s.acc = touched[0].Acc
		span = Span{min(span.Start, touched[0].Start), max(span.End, touched[len(touched)-1].End)}
	}
	fold(&s.acc)
	joined := session[A]{Span: span, Dirty: true}
	for i := range touched {
		old := &touched[i]
		if i > 0 {
			s.acc = s.merge(s.acc, old.Acc)
		}
		if old.Span == span {
			joined.Shown = old.Shown
		} else if old.Shown {
			v.Stale = append(v.Stale, old.Span)
		}
	}
	joined.Acc = s.acc
	if len(touched) == 1 {
		touched[0] = joined
		return
	}
	if cap(v.Open) == 0 {
		v.Open = s.spare.take()
	}
	v.Open = slices.Replace(v.Open, from, to, joined)
}

// setTimer gives the key a timer no later than the next thing it has to do.
func (s *sessions[A]) setTimer(key hot.Slot) {
	v := &s.keySessions
	due := v.Closed + s.gap + 1
	if len(v.Open) > 0 {
		due = v.Open[0].End + 1
	}
	if due < v.Timer {
		if v.Timer != task.MaxTime {
			s.closings.Remove(hot.Timer{At: v.Timer, Slot: key})
		}
		s.closings.Add(hot.Timer{At: due, Slot: key})
		v.Timer = due
	}
}

// amendBy stores a change of a large value as an increment, which has the key's Timer and at most one
// session. That is an input, unless it is Shown: then it stands for a revision.
func (s *sessions[A]) amendBy(key hot.Slot, change ...session[A]) {
	s.amendment.Open, s.amendment.Timer = append(s.amendment.Open[:0], change...), s.keySessions.Timer
	s.amend(key, &s.keySessions, &s.amendment)
	clear(s.amendment.Open)
}

func (s *sessions[A]) apply(v, increment *keySessions[A]) {
	v.Timer = increment.Timer
	for _, change := range increment.Open {
		if change.Shown {
			v.markShown()
			continue
		}
		from, to := v.touching(change.Span)
		s.join(v, from, to, change.Span, func(acc *A) bool {
			*acc = s.merge(*acc, change.Acc)
			return true
		})
	}
}

func (s *sessions[A]) revise(key hot.Slot, _ []int64) {
	v := &s.keySessions
	if !s.get(key, v) {
		return
	}
	s.retract(key)
	for i := range v.Open {
		if open := &v.Open[i]; open.Dirty {
			s.emit(key, open.End-1, open.Span, &open.Acc, Revised)
		}
	}
	v.markShown()
	if s.column.Amends(key) {
		s.amendBy(key, session[A]{Shown: true})
	} else {
		s.put(key, v)
	}
}

// markShown follows a revision.
func (v *keySessions[A]) markShown() {
	v.Stale = v.Stale[:0]
	for i := range v.Open {
		v.Open[i].Shown, v.Open[i].Dirty = v.Open[i].Shown || v.Open[i].Dirty, false
	}
}

func (s *sessions[A]) retract(key hot.Slot) {
	for _, stale := range s.keySessions.Stale {
		s.emit(key, stale.End-1, stale, nil, Retracted)
	}
	s.keySessions.Stale = s.keySessions.Stale[:0]
}

func (s *sessions[A]) closeDue() { s.popClosings(s.close) }

func (s *sessions[A]) close(due int64, key hot.Slot) {
	v := &s.keySessions
	if !s.get(key, v) {
		return
	}
	ends := len(v.Open) > 0 && v.Open[0].End < due
	if ends {
		s.retract(key)
		closed := &v.Open[0]
		s.emit(key, closed.End-1, closed.Span, &closed.Acc, Final)
		v.Closed = closed.End
		v.Open = withoutFirst(v.Open, 1)
	}
	if len(v.Open) == 0 && v.Closed+s.gap < s.horizon {
		s.spare.put(v.Open)
		s.delete(key)
		return
	}
	v.Timer = task.MaxTime
	s.setTimer(key)
	if !ends && s.column.Amends(key) {
		s.amendBy(key)
	} else {
		s.put(key, v)
	}
}
