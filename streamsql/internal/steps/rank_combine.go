package steps

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/bag"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// maxCombinedLimit bounds the time for which an insertion moves the items behind it.
const maxCombinedLimit = 1000

// maxRankedBytes keeps the items in the processor's caches. Those that have lost their place count too.
const maxRankedBytes = 1 << 20

// A run is some items of one partition, in order, and goes as the New of a change. Each follows
// the length of its sort key, and its own.

func appendToRun(run []byte, e bag.Entry) []byte {
	return append(row.AppendInt(row.AppendInt(run, e.Note), int64(len(e.Item))), e.Item...)
}

func cutRun(run string) (e bag.Entry, rest string) {
	note, rest := row.Cut(run)
	size, rest := row.Cut(rest)
	return bag.Entry{Item: rest[:row.Int(size)], Note: row.Int(note)}, rest[row.Int(size):]
}

// combineRanks makes runs of the rows that are first among those that one task has seen.
func combineRanks(in feed.Input, op *plan.Rank) Rows {
	step, open := in.Step()
	out := dag.Produce[row.Change](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		b := open(c)
		r := &rankCombiner{
			Batch: b, out: openOutput(c, out), op: op, groups: newGrouper(vectorsOf(b, op.Partition)...),
			key: b.Encoder(op.Partition), row: b.Encoder(op.Row), ends: vectorOrNil(b, op.Close), due: math.MaxInt64,
		}
		r.order, _ = op.SplitOrder()
		for _, key := range r.order {
			r.sorted = append(r.sorted, b.Encoder(plan.Columns{key.Column}))
		}
		if len(r.order) > 0 && r.order[0].Column.Type.IsInt64() {
			r.scores = b.Vector(r.order[0].Column)
		}
		b.Take, b.Check = r.take, func() {
			if len(r.held) >= maxCombinedGroups || len(r.items)+r.groups.KeyBytes() >= maxRankedBytes {
				r.flush()
			}
		}
		hooks := combinerHooks(r.flush)
		if op.Close != nil { // Its results wait for the watermark anyway.
			hooks.MaxFlushDelay = func(bool) time.Duration { return math.MaxInt64 }
			hooks.Watermark = func(w int64) {
				if micros(w) >= r.due {
					r.flush()
				}
			}
		}
		return hooks, nil
	}
	return out.Stream()
}

type rankCombiner struct {
	*feed.Batch
	out      *output
	op       *plan.Rank
	groups   *grouper
	key, row expr.Encoder
	order    []plan.SortKey
	sorted   []expr.Encoder
	// scores is the first sort key, if that is an integer.
	scores *expr.Vector
	// ends is nil unless the partitions are windows. The first of those that are held ends when due.
	ends *expr.Vector
	due  int64

	held []heldRanking
	// items has all that are held. They are overwritten after a flush.
	items, value []byte
}

type heldRanking struct {
	key   string
	at    int64
	first []bag.Entry
	// beaten is the score of a row that has lost. One with less need not be looked at.
	beaten int64
}

func (r *rankCombiner) take(lanes []expr.Lane) {
	watermark := micros(r.out.c.Watermark())
	for k, slot := range r.groups.find(lanes) {
		lane := lanes[k]
		if int(slot) == len(r.held) {
			r.held = slices.Grow(r.held, 1)[:slot+1] // with the room that its list had
			r.held[slot].key, r.held[slot].beaten = r.key.Row(&r.Arena, lane), math.MinInt64
		}
		held := &r.held[slot]
		held.at = r.Enter(lane)
		if score, scored := r.score(lane); !scored {
			r.offer(held, lane)
		} else if score >= held.beaten && !r.offer(held, lane) {
			held.beaten = score
		}
		switch {
		case r.ends == nil:
		case r.ends.Ints[lane] <= watermark:
			r.send(held) // It may be late, and then it must be counted.
		default:
			r.due = min(r.due, r.ends.Ints[lane])
		}
	}
}

// score is higher for a row that sorts earlier.
func (r *rankCombiner) score(lane expr.Lane) (score int64, ok bool) {
	if r.scores == nil || r.scores.Null[lane] {
		return 0, false
	}
	return r.scores.Ints[lane] ^ (count(r.order[0].Descending) - 1), true
}

// offer reports false for a row that has too many before it, of which it encodes only the sort key.
func (r *rankCombiner) offer(held *heldRanking, lane expr.Lane) bool {
	start := len(r.items)
	for i, key := range r.order {
		r.value = r.sorted[i].Append(r.value[:0], lane)
		r.items = row.AppendOrdered(r.items, row.Borrow(r.value), key.Descending, key.NullsFirst)
	}
	note, full := len(r.items)-start, int64(len(held.first)) >= r.op.Limit
	if full {
		last := held.first[len(held.first)-1]
		switch order := strings.Compare(row.Borrow(r.items[start:]), last.Item[:last.Note]); {
		case order > 0:
			r.items = r.items[:start]
			return false
		case order < 0 && r.op.Ties:
			held.first = held.first[:0]
		}
	}
	// If the items move as they grow, the earlier ones keep the memory that they had.
	r.items = r.row.Append(r.items, lane)
	e, place := bag.Entry{Item: row.Borrow(r.items[start:]), Note: int64(note)}, len(held.first)
	for !r.op.Ties && place > 0 && held.first[place-1].Item > e.Item {
		place--
	}
	held.first = slices.Insert(held.first, place, e)
	if full && !r.op.Ties {
		held.first = held.first[:r.op.Limit]
	}
	return true
}

func (r *rankCombiner) send(held *heldRanking) {
	for rest := held.first; len(rest) > 0; {
		run := r.out.Room()
		for ; len(rest) > 0 && len(run) < maxRecordBytes; rest = rest[1:] {
			run = appendToRun(run, rest[0])
		}
		r.out.emit(max(held.at, r.out.c.Sent()), row.Change{Key: held.key, New: r.out.Adopt(run), HasNew: true}, 1)
	}
	held.first, held.beaten = held.first[:0], math.MinInt64
}

func (r *rankCombiner) flush() {
	r.Restart()
	for i := range r.held {
		r.send(&r.held[i])
		r.held[i].key = ""
	}
	r.held, r.items, r.due = r.held[:0], r.items[:0], math.MaxInt64
	r.groups.Reset()
}
