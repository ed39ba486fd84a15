package bag_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/streamsql/internal/bag"
)

// A table spoils what it has lent at its next call, as the real ones may.
type table struct {
	state.Table
	entries map[string][]byte
	lent    []byte
}

func (t *table) Get(key []byte) ([]byte, bool) {
	clear(t.lent)
	t.lent = bytes.Clone(t.entries[string(key)])
	return t.lent, t.lent != nil
}

func (t *table) Put(key, value []byte) {
	t.entries[string(key)] = bytes.Clone(value)
	clear(t.lent)
}

func (t *table) Delete(key []byte) {
	delete(t.entries, string(key))
	clear(t.lent)
}

func open(t *testing.T, fail func(error)) (*bag.Bag, *table) {
	codec, err := encoding.NewCodec[encoding.View]()
	require.NoError(t, err)
	stored := &table{entries: map[string][]byte{}}
	return bag.New(stored, codec, fail), stored
}

func TestABagIsASortedMultiset(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		b, stored := open(t, func(err error) { require.NoError(t, err) })
		owner, model := []byte("a"), map[string]bag.Entry{}
		b.Add([]byte("b"), "another's", 1, 0)
		// Long common beginnings make long bounds, and so a deep tree.
		item := func() string {
			digits := []byte{byte(random.IntN(40)), byte(random.IntN(40)), 0}
			return (strings.Repeat("x", int(seed*seed*50)) + string(digits))[:int(seed*seed*50)+random.IntN(4)]
		}
		for round := range 12 {
			for range 400 {
				e := bag.Entry{Item: item(), Note: random.Int64N(1000) - 500}
				delta := random.Int64N(3) - min(model[e.Item].Count, 2)
				e.Count = model[e.Item].Count + delta
				require.Equal(t, e.Count, b.Add(owner, e.Item, delta, e.Note))
				model[e.Item] = e
			}
			maps.DeleteFunc(model, func(_ string, e bag.Entry) bool { return e.Count == 0 })
			from, drains := item(), round%4 == 2
			b.Seek(owner, from)
			for _, want := range slices.Sorted(maps.Keys(model)) {
				if want < from {
					continue
				}
				require.True(t, b.Next())
				require.Equal(t, model[want], b.Entry)
				if drains || random.IntN(9) == 0 {
					b.Remove()
					delete(model, want)
				} else if random.IntN(3) == 0 {
					b.SetNote(1 << 40)
					model[want] = bag.Entry{Item: want, Count: b.Count, Note: 1 << 40}
				}
			}
			require.False(t, b.Next())
		}
		assert.Greater(t, len(stored.entries), 5)
		if seed%2 == 0 {
			b.Clear(owner)
		}
		for b.Seek(owner, ""); b.Next(); {
			b.Remove()
		}
		assert.Len(t, stored.entries, 1, "an empty set leaves nothing behind")
	}
}

func TestTakingOutWhatIsNotThereFails(t *testing.T) {
	var failure error
	b, _ := open(t, func(err error) { failure = err })
	b.Add([]byte("a"), "row", -1, 0)
	assert.ErrorContains(t, failure, "a row that it does not have")
}

func TestOnlyASmallSetIsRewritten(t *testing.T) {
	b, stored := open(t, func(err error) { require.NoError(t, err) })
	owner := []byte("a")
	read := func() (all []bag.Entry) {
		for b.Seek(owner, ""); b.Next(); {
			all = append(all, bag.Entry{Item: strings.Clone(b.Item), Count: b.Count, Note: b.Note})
		}
		return all
	}
	long := func(letter string, count int64) bag.Entry {
		return bag.Entry{Item: strings.Repeat(letter, 1000), Count: count, Note: 7}
	}
	b.Add(owner, "former", 1, 0)
	require.True(t, b.Rewrite(owner, []bag.Entry{long("a", 1), long("b", 1), long("b", 1), long("c", 1), long("d", 1)}))
	want := []bag.Entry{long("a", 1), long("b", 2), long("c", 1), long("d", 1)}
	assert.Equal(t, want, read())
	assert.Len(t, stored.entries, 1)

	assert.False(t, b.Rewrite(owner, []bag.Entry{{Item: strings.Repeat("x", 9000)}}))
	b.Add(owner, long("e", 1).Item, 1, 7)
	assert.False(t, b.Rewrite(owner, want), "the leaf has split")
	assert.Equal(t, append(want, long("e", 1)), read())
}
