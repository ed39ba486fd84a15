package hot

import (
	"fmt"
	"reflect"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Form says how an Index tells keys of one type apart.
type Form struct {
	// Broadcast puts all keys in the group of broadcast state.
	Broadcast bool
	// Transient keys never reach a store, and are only numbered, decoded and Reset. So they need no
	// group, and integers no encoding.
	Transient bool
	kind      formKind
	wordBytes int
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
	codec *encoding.Codec[K]

	sought []id
	// encoded has the keys of one FindAll back to back, each up to its place in ends.
	encoded []byte
	ends    []int
}

// NewKeys takes an index that has the codec's Form.
func NewKeys[K any](index *Index, codec *encoding.Codec[K]) *Keys[K] {
	return &Keys[K]{Index: index, codec: codec}
}

// NewTransientKeys returns Keys with an index of their own.
func NewTransientKeys[K any](codec *encoding.Codec[K]) *Keys[K] {
	form := FormOf(codec)
	form.Transient = true
	return NewKeys(NewIndex(form), codec)
}

// Find is FindAll for one key.
func (k *Keys[K]) Find(key *K, number int64) Slot {
	var slot [1]Slot
	k.FindAll([]K{*key}, number, slot[:])
	return slot[0]
}

// FindAll sets the slot of each key, with a number. It encodes integers and strings only when
// they are new. If a user's encoder panics, nothing has changed.
func (k *Keys[K]) FindAll(keys []K, number int64, slots []Slot) {
	slots = slots[:len(keys)]
	switch {
	case k.form.kind != inWords:
		k.findLong(keys, number, slots)
	case k.form.wordBytes == 0:
		only := k.findOrAddWords(id{number: number})
		for i := range slots {
			slots[i] = only
		}
	case k.form.wordBytes%8 == 0:
		k.findAllWords(wordsIn(keys), number, slots)
	default:
		for i := range keys {
			slots[i] = k.findOrAddWords(wordsOf(memoryOf(&keys[i]), number))
		}
	}
}

func (k *Keys[K]) findLong(keys []K, number int64, slots []Slot) {
	if k.codec.HasText() {
		var list fetch.List
		k.codec.FetchText(&list, keys)
		list.Fetch()
	}
	if k.form.kind == asEncoded {
		k.encoded, k.ends = k.encoded[:0], append(k.ends[:0], 0)
		for i := range keys {
			k.encoded = k.codec.Append(k.encoded, &keys[i])
			k.ends = append(k.ends, len(k.encoded))
		}
	}
	k.sought = k.sought[:0]
	for i := range keys {
		k.sought = append(k.sought, hashOf(k.text(keys, i), number))
	}
	for i, sought := range k.sought {
		slots[i] = k.buckets[k.home(sought)] - 1 // a guess
	}
	k.touchKeys(slots)
	for i, sought := range k.sought {
		slots[i] = k.findText(k.text(keys, i), sought)
		switch {
		case slots[i] != noSlot:
		case k.form.kind == asEncoded:
			slots[i] = k.addEncoded(sought, k.encoded[k.ends[i]:k.ends[i+1]])
		default:
			k.encoded = k.codec.Append(k.encoded[:0], &keys[i])
			slots[i] = k.addEncoded(sought, k.encoded)
		}
	}
}

func (k *Keys[K]) text(keys []K, i int) string {
	if k.form.kind == asText {
		return stringIn(&keys[i])
	}
	return textOf(k.encoded[k.ends[i]:k.ends[i+1]])
}

// Decode reads a slot's key, which then shares no memory with the index.
func (k *Keys[K]) Decode(slot Slot, into *K, slab *encoding.Slab) error {
	if k.form.kind == inWords {
		*into = wordsAs[K](&k.ids[slot])
		return nil
	}
	if err := encoding.Whole(k.codec.DecodeCopy(k.Key(slot)[state.GroupBytes:], into, slab)); err != nil {
		return fmt.Errorf("decoding a stored key: %w", err)
	}
	return nil
}
