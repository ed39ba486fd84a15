package operator

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Key is a user's key together with its form in the store. A step reuses one
// for record after record.
type Key[K any] struct {
	Value K
	// Bytes is the key's group and then its encoding. No key's bytes are a prefix
	// of another's, so a step may append to a copy: a window's start, say.
	Bytes []byte
	codec *encoding.Codec[K]
}

// NewKey returns a key to Set or Load.
func NewKey[K any](codec *encoding.Codec[K]) *Key[K] {
	return &Key[K]{codec: codec, Bytes: make([]byte, state.GroupBytes, 64)}
}

// Set encodes a key and finds its group.
func (k *Key[K]) Set(value K) {
	k.Value = value
	k.Bytes = k.codec.Append(k.Bytes[:state.GroupBytes], &k.Value)
	setGroup(k.Bytes)
}

// Canonical returns the key as Load would make it.
func (k *Key[K]) Canonical() K {
	k.codec.Canonical(&k.Value)
	return k.Value
}

func setGroup(key []byte) {
	binary.BigEndian.PutUint16(key, uint16(xxh3.Hash(key[state.GroupBytes:])%state.Groups))
}

// Group returns the key's group.
func (k *Key[K]) Group() state.Group { return state.Group(k.Bytes[0])<<8 | state.Group(k.Bytes[1]) }

// Load sets the key from the start of stored bytes, such as a timer's, and
// returns the rest of them. If they are corrupt it fails the task.
func (k *Key[K]) Load(c *Context, stored []byte) (rest []byte, ok bool) {
	if len(stored) < state.GroupBytes {
		c.Fail(fmt.Errorf("a stored key has only %d bytes", len(stored)))
		return nil, false
	}
	rest, err := k.codec.DecodeCopy(stored[state.GroupBytes:], &k.Value, c.Slab)
	if err != nil {
		c.Fail(fmt.Errorf("decoding a stored key: %w", err))
		return nil, false
	}
	k.Bytes = append(k.Bytes[:0], stored[:len(stored)-len(rest)]...)
	return rest, true
}
