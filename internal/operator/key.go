package operator

import (
	"github.com/reprise-stream/reprise/encoding"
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

// NewKey returns an empty key.
func NewKey[K any](codec *encoding.Codec[K]) *Key[K] { return &Key[K]{codec: codec} }

// Canonical returns the key as decoding would give it.
func (k *Key[K]) Canonical() K {
	k.codec.Canonical(&k.Value)
	return k.Value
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
