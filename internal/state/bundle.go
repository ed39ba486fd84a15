package state

import (
	"encoding/binary"
	"iter"
	"strings"
)

// When a window ends, all its keys are due at one instant. A timer for each would cost the
// store, the checkpoint and the standby more than the accumulators do. So the keys of one
// instant and one group are stored together, as the key of a single timer:
//
//	group | length | key without its group | length | key ...
//
// Such a bundle moves with its group like any other entry.

const bundledSuffix = " in bundles"

// BundledName returns the name of the queue that holds the bundles of another.
func BundledName(queue string) string { return queue + bundledSuffix }

// CutBundled undoes BundledName.
func CutBundled(name string) (queue string, bundled bool) {
	return strings.CutSuffix(name, bundledSuffix)
}

// AppendToBundle adds a key to a bundle that is empty or of the key's group.
func AppendToBundle(bundle, key []byte) []byte {
	if len(bundle) == 0 {
		bundle = append(bundle, key[:GroupBytes]...)
	}
	return append(binary.AppendUvarint(bundle, uint64(len(key)-GroupBytes)), key[GroupBytes:]...)
}

// Unbundle yields a bundle's keys, each in *room. It ends with an empty key if the bundle is malformed.
func Unbundle(bundle []byte, room *[]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := bundle[min(GroupBytes, len(bundle)):]; ; {
			length, size := binary.Uvarint(rest)
			if size <= 0 || length > uint64(len(rest)-size) {
				yield(nil)
				return
			}
			*room = append(append((*room)[:0], bundle[:GroupBytes]...), rest[size:][:length]...)
			rest = rest[size+int(length):]
			if !yield(*room) || len(rest) == 0 {
				return
			}
		}
	}
}
