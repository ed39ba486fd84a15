package steps

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/task"
)

// A combiner runs ahead of the shuffle, and sends less than it takes. It stores nothing, as it lets go
// of all that it holds before every checkpoint, and also once that is so many groups or bytes.
const (
	maxCombinedGroups = 1 << 13
	maxCombinedBytes  = 8 << 20
	// maxCombinedDelay is how long it holds rows while its task has more input at hand. A lone row leaves at once.
	maxCombinedDelay = 50 * time.Millisecond
	// maxRecordBytes is where it begins another record for the same group.
	maxRecordBytes = 1 << 20
)

// combinerHooks returns those of a combiner whose groups have no deadline.
func combinerHooks(flush func()) operator.Hooks {
	return operator.Hooks{
		Flush: flush, Loaded: flush,
		MaxFlushDelay: func(busy bool) time.Duration { return time.Duration(count(busy)) * maxCombinedDelay },
		Watermark: func(w int64) {
			if w == task.MaxTime {
				flush()
			}
		},
	}
}

// A grouper numbers the different values of some vectors, from 0 on and in the order of their coming.
type grouper struct {
	*hot.Index
	vectors []*expr.Vector
	// One of these is set. Up to two integers need no encoding.
	words *hot.Keys[[2]int64]
	texts *hot.Keys[string]

	wordKeys [][2]int64
	textKeys []string
	encoded  []byte
	slots    [expr.Lanes]hot.Slot
}

func vectorsOf(b *feed.Batch, columns plan.Columns) (vectors []*expr.Vector) {
	for _, column := range columns {
		vectors = append(vectors, b.Vector(column))
	}
	return vectors
}

func newKeys[K any]() *hot.Keys[K] {
	codec, _ := encoding.NewKeyCodec[K]() // Both types can be keys.
	return hot.NewTransientKeys(codec)
}

func newGrouper(vectors ...*expr.Vector) *grouper {
	g := &grouper{vectors: vectors}
	if len(vectors) <= 2 && !slices.ContainsFunc(vectors, func(v *expr.Vector) bool { return v.Ints == nil }) {
		g.words = newKeys[[2]int64]()
		g.Index = g.words.Index
	} else {
		g.texts = newKeys[string]()
		g.Index = g.texts.Index
	}
	return g
}

// find lends the number of each of some lanes, in their order.
func (g *grouper) find(lanes []expr.Lane) []hot.Slot {
	slots := g.slots[:len(lanes)]
	if g.texts != nil {
		g.texts.FindAll(g.encode(lanes), hot.NoNumber, slots)
		return slots
	}
	keys := operator.Sized(g.wordKeys, len(lanes))
	g.wordKeys = keys
	for i, v := range g.vectors {
		for k, lane := range lanes {
			keys[k][i&1] = v.Ints[lane]
		}
	}
	if !slices.ContainsFunc(g.vectors, (*expr.Vector).MayHaveNulls) {
		g.words.FindAll(keys, hot.NoNumber, slots)
		return slots
	}
	for k, lane := range lanes {
		nulls := hot.NoNumber
		for i, v := range g.vectors {
			if v.Null[lane] {
				keys[k][i], nulls = 0, nulls+1<<i
			}
		}
		g.words.FindAll(keys[k:k+1], nulls, slots[k:])
	}
	return slots
}

// encode lends keys that only tell values apart, which is quicker than making rows.
func (g *grouper) encode(lanes []expr.Lane) []string {
	g.textKeys, g.encoded = g.textKeys[:0], g.encoded[:0]
	for _, lane := range lanes {
		start := len(g.encoded)
		for _, v := range g.vectors {
			switch {
			case v.Null[lane]:
				g.encoded = append(g.encoded, 0)
			case v.Texts != nil:
				g.encoded = append(binary.AppendUvarint(g.encoded, uint64(len(v.Texts[lane]))+1), v.Texts[lane]...)
			default:
				g.encoded = v.Encode(g.encoded, lane)
			}
		}
		// If the bytes move as they grow, the earlier keys keep the memory that they had.
		g.textKeys = append(g.textKeys, row.Borrow(g.encoded[start:]))
	}
	return g.textKeys
}
