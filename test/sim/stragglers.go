package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

const stragglerRecords = 40

// stragglers is how far a Stragglers stage has come, in any process.
type stragglers struct {
	// latest is the highest time that has been read.
	latest int64
	// closed says that some window has.
	closed bool
}

// addStragglers sums windows over a source of its own, one of whose splits is silent until a
// window has closed. So the job ends only if that split goes idle. Its records are then late,
// within the grace period, or on time.
func (j *job) addStragglers(name string) {
	const size, span = time.Duration(windowSize), 40 * ms
	w, keyOf, grace := j.w, j.keyer(), pick(j.random, 0, size, 2*size)
	if w.externalSystems.stragglers[name] == nil {
		w.externalSystems.stragglers[name] = &stragglers{}
	}
	progress := w.externalSystems.stragglers[name]
	s := &source{w: w, splits: make([][]item, 2+j.random.IntN(2))}
	for n := range stragglerRecords {
		at := &s.splits[n%len(s.splits)]
		*at = append(*at, item{ID: 1<<32 | uint64(n), At: int64(span * time.Duration(n) / stragglerRecords), Sum: j.random.Uint64()})
	}
	// The others keep back their last record, since the watermark of a split that has ended may not count.
	s.silent = func(split, left int) bool { return !progress.closed && (split == 0 || left == 1) }
	s.onRead = func(i item) { progress.latest = max(progress.latest, i.At) }
	j.records += stragglerRecords

	records := j.spread(stream.From(j.Job, name+".source", s).EventTime(item.time, 0, stream.IdleAfter(4*ms)))
	var late stream.Stream[item]
	windowed := stream.KeyBy(records, keyOf).Window(stream.Tumbling(size)).Grace(grace).Late(&late)
	totals := stream.Map(stream.Aggregate(windowed, name, checksum(sumOf)), func(r stream.Result[uint64, uint64]) item {
		progress.closed = true
		return total(r.Key, r.Start.UnixNano(), r.End.UnixNano(), r.Value)
	})
	lateRows := j.tap(name+".late", stream.Map(late, func(i item) item {
		if end := i.At - i.At%windowSize + windowSize; progress.latest < end+int64(grace)-1 {
			w.violate("%s: record %#x was late within its grace period", name, i.ID)
		}
		return i
	}))
	all := slices.Concat(s.splits...)
	j.expect(name+".rows", flow{Stream: totals, want: func() []item {
		return byKey(j.without(all, lateRows()), keyOf, hops(size, size))
	}})
	j.verify(name, func() error {
		w.count(RowsLate, len(lateRows()))
		if surplus := j.without(lateRows(), all); len(surplus) > 0 {
			return fmt.Errorf("late record %#x is repeated, or made up", surplus[0].ID)
		}
		return nil
	})
}
