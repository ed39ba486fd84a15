package trials

import (
	"cmp"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/reprise-stream/reprise/perf/internal/compare"
)

// A moment is when a row was due and when it came, counted from the run's origin.
type moment struct {
	task    int
	due, at time.Duration
}

func (m moment) latency() time.Duration { return m.at - m.due }

// A timeline is a run's moments, in the order of arrival.
type timeline []moment

func (w workload) timeline(arrivals []arrival, origin time.Time) timeline {
	t := make(timeline, len(arrivals))
	for i, each := range arrivals {
		t[i] = moment{each.task, w.due(each.cause), each.at.Sub(origin)}
	}
	slices.SortStableFunc(t, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	return t
}

// dueFrom leaves out the rows that were due earlier.
func (t timeline) dueFrom(from time.Duration) timeline {
	return slices.DeleteFunc(slices.Clone(t), func(m moment) bool { return m.due < from })
}

// silence returns the longest wait of any of the sink's tasks for a new row, of the
// waits that end between two times. Over all tasks together it would hide a failure
// that stops only one.
func (t timeline) silence(from, to time.Duration) (longest time.Duration) {
	last := map[int]time.Duration{}
	for _, m := range t {
		if before, found := last[m.task]; found && from < m.at && m.at <= to {
			longest = max(longest, m.at-before)
		}
		last[m.task] = m.at
	}
	return longest
}

// Latency is judged by the median of the rows that are due in a slot. It is back
// when that of one slot is, and so is the median of recoveredSlots from there on.
const (
	slot           = 100 * time.Millisecond
	recoveredSlots = 5
	tolerance      = 1.1
)

// recoveredAt returns when latency is back within a tenth of its usual level, at or after
// the last kill. That level is the upper quartile of the slots from steadyFrom up to the first
// kill. If it is never back, it returns the run's end and false.
func (t timeline) recoveredAt(steadyFrom, firstKill, lastKill time.Duration) (time.Duration, bool) {
	var slots [][]time.Duration
	for _, m := range t {
		i := int(m.due / slot)
		slots = append(slots, make([][]time.Duration, max(0, i+1-len(slots)))...)
		slots[i] = append(slots[i], m.latency())
	}
	medians := make([]time.Duration, len(slots))
	for i, latencies := range slots {
		medians[i] = quantile(latencies, 0.5)
	}
	// Rows that were due before the kill but held up by it are not usual.
	usual := medians[:min(len(medians), max(1, int(firstKill/slot)))]
	usual = usual[min(int(steadyFrom/slot), len(usual)-1):]
	limit := time.Duration(tolerance * float64(quantile(usual, 0.75)))
	for i := int(lastKill/slot) + 1; i+recoveredSlots <= len(medians); i++ {
		if medians[i] <= limit && quantile(medians[i:i+recoveredSlots], 0.5) <= limit {
			return time.Duration(i) * slot, true
		}
	}
	return time.Duration(len(medians)) * slot, false
}

func quantile(values []time.Duration, q float64) time.Duration {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// percentile reads an HDR histogram of three digits, and returns milliseconds.
func (t timeline) percentile(p float64) float64 {
	const longest = time.Hour
	histogram := hdrhistogram.New(1, longest.Microseconds(), 3)
	for _, m := range t {
		_ = histogram.RecordValue(min(max(m.latency(), 0), longest).Microseconds()) // It is in range.
	}
	return float64(histogram.ValueAtPercentile(p)) / 1000
}

// latencies are one side's figures, in milliseconds.
type latencies struct {
	P50 compare.Sample `json:"p50_ms"`
	P99 compare.Sample `json:"p99_ms"`
	Max compare.Sample `json:"max_ms"`
	// No run has enough rows for these two, so they are of all runs together.
	P999  float64 `json:"p99.9_ms"`
	P9999 float64 `json:"p99.99_ms"`
	Rows  int     `json:"rows"`
}

func latenciesOf(runs []timeline) latencies {
	each := func(p float64) compare.Sample {
		return compare.SampleOf(runs, func(t timeline) float64 { return t.percentile(p) })
	}
	all := slices.Concat(runs...)
	return latencies{each(50), each(99), each(100), all.percentile(99.9), all.percentile(99.99), len(all)}
}
