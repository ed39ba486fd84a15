package operator

import (
	"errors"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A Keying is how a step finds the keys of one input.
type Keying[K, T any] struct {
	Codec *encoding.Codec[K]
	KeyOf func(T) K
	// NumberOf, if set, gives the number that goes with the key of a record of some time.
	NumberOf func(at int64) int64
}

// A KeyedBatch has the key and the slot of each selected record, at the record's Index.
type KeyedBatch[K, T any] struct {
	Batch[T]
	Keys  []K
	Slots []hot.Slot
}

var errStrayKey = errors.New("a record's key changed on its way between tasks; " +
	"the key function must depend only on the encoded fields of the record")

// Keyed is Running for a step with hot state. It finds all keys of a batch before it runs
// the first record, so that the processor waits for the memory of their state together.
func Keyed[K, T any](c *Context, by Keying[K, T], run func(KeyedBatch[K, T]) error) Handler[T] {
	var keys []K
	var slots []hot.Slot
	set, index, cursor := c.Hot, hot.NewKeys(c.Hot.Index, by.Codec), c.Cursor()
	handle := Running(c, func(b Batch[T]) error { return run(KeyedBatch[K, T]{b, keys, slots}) })
	return Guard(c, c.Name(), func(b Batch[T]) error {
		n := int(b.Selection[len(b.Selection)-1].Index) + 1
		keys, slots = sized(keys, n), sized(slots, n)
		set.Begin(len(b.Selection))
		keys, slots, keyOf, number := keys, slots, by.KeyOf, hot.NoNumber
		for k := range b.Selection {
			s := &b.Selection[k]
			cursor.Move(s.Index)
			if by.NumberOf != nil {
				number = by.NumberOf(s.At)
			}
			keys[s.Index] = keyOf(b.Records[s.Index])
			slots[s.Index] = index.Find(&keys[s.Index], number)
		}
		return nil
	}, func(b Batch[T]) {
		c.admit()
		set.Pinned = true
		handle(b)
		set.Pinned = false
	})
}

func (c *Context) admit() {
	for _, slot := range c.Hot.Admit() {
		if group := c.Hot.Group(slot); group != state.Everywhere && group.Owner(c.Parallelism) != c.Subtask {
			c.Fail(errStrayKey)
		}
	}
}

// EachKeyed is Keyed for a step that takes records one by one. The key is borrowed like the record.
func EachKeyed[K, T any](c *Context, by Keying[K, T], handle func(at int64, key *Key[K], record *T)) Handler[T] {
	chain, key := c.chain, NewKey(by.Codec)
	return Keyed(c, by, func(b KeyedBatch[K, T]) error {
		for _, s := range b.Selection {
			if chain.failed {
				break
			}
			chain.cursor.Set(s)
			key.Value, key.Slot = b.Keys[s.Index], b.Slots[s.Index]
			key.Bytes = c.Hot.Stored(key.Slot)
			handle(s.At, key, &b.Records[s.Index])
		}
		return nil
	})
}
