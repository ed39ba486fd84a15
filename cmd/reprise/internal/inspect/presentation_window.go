package inspect

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/task"
)

// A Window is the time that an accumulator covers. A slice that overlapping windows share has an
// End only if it holds the total of the later slices up to there.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

const noEnd = task.MinTime

func windowOf(start, end int64) Window { return Window{operator.Time(start), operator.Time(end)} }

func windowPresentation(step plan.Step, name string) presentation {
	kind := strings.TrimSuffix(strings.TrimPrefix(step.Kind, "window "), " of processing time")
	switch {
	case name == "sessions":
		return presentation{name, sessionsOf}
	case name == "panes":
		return presentation{"slices", panesOf}
	case name == "tables":
		return presentation{"slices", accumulatorOf(func(int64) int64 { return noEnd })}
	case name == "slices":
		lanes, _ := tableOf(step, "lanes")
		lane := parseSchema(lanes.Value)
		return presentation{name, unwrapping(func(e *Entry, r row, p parts) {
			e.Window, e.Value, e.Increment = windowOf(r.number(), noEnd), p.Acc, len(r.suffix) > keyed.NumberBytes
			data, _ := r.store.Table(lanes.Name).Get(r.key[:len(r.key)-len(r.suffix)])
			if list, ok := (row{value: lane.whole(data)}).parts(); ok && r.number() < list.Pivot {
				e.Window.End = operator.Time(list.Pivot)
			}
		})}
	case name != "windows":
		return presentation{}
	case kind == "running" || strings.HasPrefix(kind, "counting"):
		return presentation{name, unwrapping(func(e *Entry, r row, p parts) { e.Value, e.Increment = p.Acc, len(r.suffix) > 0 })}
	}
	return presentation{name, accumulatorOf(windowEnds(kind))}
}

func accumulatorOf(endOf func(start int64) int64) func(row) []Entry {
	return func(r row) []Entry {
		e := r.Entry
		e.Window, e.Value, e.Increment = windowOf(r.number(), endOf(r.number())), r.value, len(r.suffix) > keyed.NumberBytes
		return []Entry{e}
	}
}

// windowEnds reads a kind such as "hopping 1m0s by 10s" or "days in Europe/Oslo".
func windowEnds(kind string) func(start int64) int64 {
	// The job's local zone need not be this machine's.
	if calendar, ok := window.ParseCalendar(kind); ok {
		grid, _ := calendar.Grid()
		return func(start int64) int64 { return grid.Holding(start).At(0).End }
	}
	if words := strings.Fields(kind); len(words) > 1 {
		if size, err := time.ParseDuration(words[1]); err == nil {
			return func(start int64) int64 { return start + int64(size) }
		}
	}
	return func(int64) int64 { return noEnd }
}

func sessionsOf(r row) []Entry {
	p, ok := r.parts()
	for i, session := range p.Open {
		p.Open[i].Start, p.Open[i].End = session.Span.Start, session.Span.End
	}
	// An increment that only notes a revision has a session without a length.
	return accumulators(r, slices.DeleteFunc(p.Open, func(session parts) bool { return session.Start == session.End }), ok)
}

func panesOf(r row) []Entry {
	var panes []parts
	err := json.Unmarshal(r.value, &panes)
	for i := range panes {
		panes[i].End = noEnd
	}
	return accumulators(r, panes, err == nil)
}

func accumulators(r row, windows []parts, readable bool) (entries []Entry) {
	e := r.Entry
	e.Increment = len(r.suffix) > 0
	if !readable {
		e.Value = r.value
		return []Entry{e}
	}
	for _, w := range windows {
		e.Window, e.Value = windowOf(w.Start, w.End), w.Acc
		entries = append(entries, e)
	}
	return entries
}
