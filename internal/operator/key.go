package operator

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A Key is a user's key together with its slot in the step's hot set, and its form in the
// store. A step reuses one for record after record.
type Key[K any] struct {
	Value K
	Slot  hot.Slot
	// Bytes is the key's group and then its encoding. No key's bytes are a prefix
	// of another's, so a step may append to a copy: a window's start, say.
	Bytes []byte
	codec *encoding.Codec[K]
}

// NewKey returns a key to Load.
func NewKey[K any](codec *encoding.Codec[K]) *Key[K] { return &Key[K]{codec: codec} }

// Canonical returns the key as Load would make it.
func (k *Key[K]) Canonical() K {
	k.codec.Canonical(&k.Value)
	return k.Value
}

// Load sets the key from stored bytes, such as a timer's. If they are corrupt it fails the task.
func (k *Key[K]) Load(c *Context, stored []byte) (ok bool) {
	k.Slot, ok = c.SlotOf(stored)
	if !ok {
		return false
	}
	k.Bytes = c.Hot.Stored(k.Slot)
	err := hot.Whole(k.codec.DecodeCopy(k.Bytes[state.GroupBytes:], &k.Value, c.Slab))
	if err != nil {
		c.Fail(fmt.Errorf("decoding a stored key: %w", err))
	}
	return err == nil
}

// SlotOf makes a stored key hot. Outside a batch that can free the slot of any other.
func (c *Context) SlotOf(stored []byte) (slot hot.Slot, ok bool) {
	c.Hot.MakeRoom()
	slot, err := c.Hot.Load(stored, hot.NoNumber)
	if err != nil {
		c.Fail(err)
	}
	return slot, err == nil
}
