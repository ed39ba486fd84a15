package window

import (
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// times sums up those of some records.
type times struct{ earliest, latest, records int64 }

func noTimes() times { return times{earliest: task.MaxTime, latest: task.MinTime} }

func (t times) with(u times) times {
	return times{min(t.earliest, u.earliest), max(t.latest, u.latest), t.records + u.records}
}

func timesOf(selection []operator.Selected) times {
	t := noTimes()
	for k := range selection {
		t.earliest, t.latest = min(t.earliest, selection[k].At), max(t.latest, selection[k].At)
	}
	t.records = int64(len(selection))
	return t
}

// date gives partials the times of the records that they have taken.
func (b *combiner[K, T, A]) date(stretch []operator.Selected) {
	if len(stretch) == 0 {
		return
	}
	if b.grid != nil {
		b.dateInSlice(stretch)
		return
	}
	held, slots := b.held, b.slots[:len(stretch)]
	var taken times
	if b.spec.ByClock {
		taken = times{b.c.Env.Now(), b.c.Env.Now(), int64(len(stretch))}
	} else {
		taken = timesOf(stretch)
	}
	if b.spec.Kind.timed() {
		b.due = min(b.due, b.deadline(b.slice, taken.earliest))
	}
	b.latest = max(b.latest, taken.latest)
	switch {
	case !b.spec.Kind.timed() && b.latest > b.c.LastPlausible():
		for k, slot := range slots {
			h, at := &held[slot], stretch[k].At
			h.latest = b.c.Latest(h.latest, at)
			h.times = h.with(times{at, at, 1})
		}
	case len(held) == 1:
		held[0].times = held[0].with(taken)
	case b.spec.ByClock:
		for _, slot := range slots {
			held[slot].times = held[slot].with(times{taken.latest, taken.latest, 1})
		}
	default:
		for k, slot := range slots {
			h, at := &held[slot], stretch[k].At
			h.times = h.with(times{at, at, 1})
		}
	}
}

// dateInSlice is date where any time in a slice stands for all. It takes that of each key's last record.
func (b *combiner[K, T, A]) dateInSlice(stretch []operator.Selected) {
	held, slots, at := b.held, b.slots[:len(stretch)], stretch[len(stretch)-1].At
	if b.spec.ByClock {
		at = b.c.Env.Now()
	}
	b.due = min(b.due, b.deadline(b.slice, at))
	switch {
	case len(held) == 1:
		held[0].times = times{at, at, held[0].records + int64(len(stretch))}
	case b.spec.ByClock:
		for _, slot := range slots {
			held[slot].times = times{at, at, held[slot].records + 1}
		}
	default:
		for k, slot := range slots {
			held[slot].times = times{stretch[k].At, stretch[k].At, held[slot].records + 1}
		}
	}
}

// move finds the slice of a time.
func (b *combiner[K, T, A]) move(at int64) {
	switch {
	case !b.spec.Kind.timed():
		b.slice = Span{task.MinTime, task.MaxTime}
	case b.grid != nil:
		b.slice = b.grid.slice(at)
	case b.gapSlices != nil && at >= b.horizon:
		b.slice = b.gapSlices.slice(at)
	default:
		if b.gapSlices != nil {
			b.flush() // It may be late, so it must not join records that are not.
		}
		b.slice = Span{at, operator.Later(at, 1)}
	}
}

// deadline returns the horizon that would close a window on a slice's earliest record.
func (b *combiner[K, T, A]) deadline(slice Span, earliest int64) int64 {
	if b.grid == nil {
		return operator.Later(earliest, 1)
	}
	if end, open := b.grid.firstOpen(slice, b.horizon); open {
		return end
	}
	return slice.End
}
