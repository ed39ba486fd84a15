package row

import "encoding/binary"

// A Batch has a row for each lane. It is read a column at a time, in loops whose branches a
// processor can guess.
type Batch [256]string

// Offsets has a place in each row of a Batch.
type Offsets [len(Batch{})]int32

// Cut finds the ends of the values that start at some places.
func (b *Batch) Cut(starts, ends *Offsets, lanes []uint8) {
	for _, lane := range lanes {
		r, start := b[lane], starts[lane]
		if digits := int32(r[start]) - zeroTag; -maxDigitBytes <= digits && digits <= maxDigitBytes {
			ends[lane] = start + 1 + max(digits, -digits)
		} else {
			value, _ := Cut(r[start:])
			ends[lane] = start + int32(len(value))
		}
	}
}

// Ints decodes values that are integers of up to 64 bits, or NULL.
func (b *Batch) Ints(starts, ends *Offsets, lanes []uint8, into *[len(Batch{})]int64, null *[len(Batch{})]bool) {
	for _, lane := range lanes {
		r, start, end := b[lane], int(starts[lane]), int(ends[lane])
		var word uint64 // It ends with the digits.
		switch {
		case end >= 8:
			word = binary.BigEndian.Uint64([]byte(r[end-8 : end]))
		case len(r) >= 8:
			word = binary.BigEndian.Uint64([]byte(r[:8])) >> (uint(64-8*end) & 63)
		default:
			for i := range end {
				word = word<<8 | uint64(r[i])
			}
		}
		negative, above := (int64(r[start])-zeroTag)>>63, int64(-1)<<uint(8*(end-start-1))
		into[lane], null[lane] = (int64(word)&^above|above&negative)-negative, r[start] == Null[0]
	}
}
