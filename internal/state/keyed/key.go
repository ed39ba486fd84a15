package keyed

import "encoding/binary"

// NumberBytes is how much longer Append makes a key.
const NumberBytes = 8

// Append adds a number to a key. Keys that differ only in their numbers sort as those do.
func Append(key []byte, number int64) []byte {
	return binary.BigEndian.AppendUint64(key, Position(number))
}

// With overwrites dst with a key followed by a number.
func With(dst, key []byte, number int64) []byte { return Append(append(dst[:0], key...), number) }

// Cut undoes Append. It returns no key if the bytes are too few.
func Cut(numbered []byte) (key []byte, number int64) {
	end := len(numbered) - NumberBytes
	if end < 0 {
		return nil, 0
	}
	return numbered[:end], timeAt(binary.BigEndian.Uint64(numbered[end:]))
}
