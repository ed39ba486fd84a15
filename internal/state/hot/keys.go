package hot

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Form says how an Index tells keys of one type apart.
type Form struct {
	// Everywhere puts all keys in the group of broadcast state.
	Everywhere bool
	kind       formKind
	wordBytes  int
}

type formKind uint8

const (
	asEncoded formKind = iota // any key, by its encoding
	inWords                   // up to two words of integers, by their memory
	asText                    // a string
)

const maxWordBytes = 16

// FormOf returns the fastest form for the keys of a key codec.
func FormOf[K any](codec *encoding.Codec[K]) Form {
	switch t := reflect.TypeFor[K](); {
	case codec.Plain() && t.Size() <= maxWordBytes:
		return Form{kind: inWords, wordBytes: int(t.Size())}
	case t.Kind() == reflect.String && !encoding.TraitsOf[K]().Custom:
		return Form{kind: asText}
	}
	return Form{kind: asEncoded}
}

// Keys is an Index with the type of its keys.
type Keys[K any] struct {
	*Index
	codec   *encoding.Codec[K]
	encoded []byte
}

// NewKeys takes an index that has the codec's Form.
func NewKeys[K any](index *Index, codec *encoding.Codec[K]) *Keys[K] {
	return &Keys[K]{Index: index, codec: codec}
}

// Find returns the slot of a key and a number. It encodes integers and strings only when
// they are new.
func (k *Keys[K]) Find(key *K, number int64) Slot {
	x := k.Index
	if x.form.kind != inWords {
		return k.findLong(key, number)
	}
	words := id{number: number}
	memory := memoryOf(key)
	switch len(memory) { // which the compiler knows
	case 0:
	case 8:
		words.head = binary.LittleEndian.Uint64(memory)
	case 16:
		words.head, words.tail = binary.LittleEndian.Uint64(memory), binary.LittleEndian.Uint64(memory[8:])
	default:
		words = wordsOf(memory, number)
	}
	if slot := x.findWords(words); slot != noSlot {
		return slot
	}
	return x.addEncoded(words, memory)
}

func (k *Keys[K]) findLong(key *K, number int64) Slot {
	var text string
	if k.form.kind == asText {
		text = stringIn(key)
	} else {
		k.encoded = k.codec.Append(k.encoded[:0], key)
		text = textOf(k.encoded)
	}
	slot, hashed := k.findText(text, number)
	if slot != noSlot {
		return slot
	}
	if k.form.kind == asText {
		k.encoded = k.codec.Append(k.encoded[:0], key)
	}
	return k.addEncoded(hashed, k.encoded)
}

// Decode reads a slot's key, which then shares no memory with the index.
func (k *Keys[K]) Decode(slot Slot, into *K, slab *encoding.Slab) error {
	if memory := memoryOf(into); k.form.kind == inWords {
		copy(memory, k.stored[k.spans[slot].from+state.GroupBytes:][:len(memory)])
		return nil
	}
	if err := Whole(k.codec.DecodeCopy(k.Key(slot)[state.GroupBytes:], into, slab)); err != nil {
		return fmt.Errorf("decoding a stored key: %w", err)
	}
	return nil
}

// Whole checks the outcome of decoding a value that should fill its bytes.
func Whole(rest []byte, err error) error {
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes are left over", len(rest))
	}
	return err
}
