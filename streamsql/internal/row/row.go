// Package row encodes SQL values. A row is its values one after another, and the same bytes
// travel between tasks, serve as keys and lie in state. So the encoding must never change.
//
//	00               ends a text or a nested value
//	01               NULL
//	20+n, n bytes    a positive integer, big-endian, for n up to 16; 20 alone is zero
//	20-n, n bytes    a negative one, as the complement of its magnitude
//	31, 8 bytes      a DOUBLE, with the sign flipped, or all bits if it is negative
//	32, bytes, 00    a STRING or BYTES, with 00 written as 01 01, and 01 as 01 02
//	33, values, 00   a ROW, an ARRAY, or a MAP as keys and values in the order of its keys
//
// Booleans, times, intervals and the digits of a DECIMAL are integers. Equal values of a type
// have equal bytes, no value is a prefix of another, and the order of the bytes is that of the
// values. So rows are compared, joined and sorted without their types.
package row

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
)

// Null is the encoding of NULL.
const Null = "\x01"

// The bytes around the parts of a nested value.
const (
	Open  = 0x33
	Close = 0x00
)

const (
	escape   = 0x01
	zeroTag  = 0x20
	floatTag = 0x31
	textTag  = 0x32

	maxDigitBytes = 16
)

// AppendInt appends an integer.
func AppendInt(dst []byte, n int64) []byte {
	negative := n >> 63 // all bits, or none
	size := (bits.Len64(uint64(n^negative-negative)) + 7) / 8
	end := len(dst) + 1 + size
	dst = append(dst, byte(zeroTag+(int64(size)^negative-negative)))
	return binary.BigEndian.AppendUint64(dst, uint64(n+negative)<<(64-8*size))[:end]
}

// AppendBool appends a BOOLEAN.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return AppendInt(dst, 1)
	}
	return AppendInt(dst, 0)
}

// AppendDecimal appends the digits of a DECIMAL.
func AppendDecimal(dst []byte, n decimal.Int) []byte {
	abs := n.Abs()
	hi, lo := uint64(abs.Hi), abs.Lo
	size := (bits.Len64(lo) + 7) / 8
	if hi != 0 {
		size = 8 + (bits.Len64(hi)+7)/8
	}
	tag := zeroTag + size
	if n.Hi < 0 {
		tag, hi, lo = zeroTag-size, ^hi, ^lo
	}
	var digits [16]byte
	binary.BigEndian.PutUint64(digits[:], hi)
	binary.BigEndian.PutUint64(digits[8:], lo)
	return append(append(dst, byte(tag)), digits[16-size:]...)
}

// AppendFloat appends a DOUBLE. There is one zero, and one NaN, which is above all numbers.
func AppendFloat(dst []byte, f float64) []byte {
	pattern := math.Float64bits(f)
	switch {
	case math.IsNaN(f):
		pattern = 0xFFF8 << 48
	case f < 0:
		pattern = ^pattern
	default:
		pattern |= 1 << 63
	}
	return binary.BigEndian.AppendUint64(append(dst, floatTag), pattern)
}

// AppendText appends a STRING or BYTES.
func AppendText(dst []byte, text string) []byte {
	dst = append(dst, textTag)
	if strings.IndexByte(text, Close) < 0 && strings.IndexByte(text, escape) < 0 {
		return append(append(dst, text...), Close)
	}
	for i := range len(text) {
		if text[i] <= escape {
			dst = append(dst, escape, text[i]+1)
		} else {
			dst = append(dst, text[i])
		}
	}
	return append(dst, Close)
}

// Cut returns the first value of a row that is not empty, and the others.
func Cut(row string) (value, rest string) {
	size := 1
	switch tag := int(row[0]); {
	case tag == textTag:
		size = strings.IndexByte(row, Close) + 1
	case tag == Open:
		for rest = row[1:]; rest[0] != Close; {
			_, rest = Cut(rest)
		}
		size = len(row) - len(rest) + 1
	case tag == floatTag:
		size = 9
	case tag != int(Null[0]):
		size += max(tag-zeroTag, zeroTag-tag)
	}
	return row[:size], row[size:]
}

// Split appends the values of a row to dst.
func Split(dst []string, row string) []string {
	for row != "" {
		var value string
		value, row = Cut(row)
		dst = append(dst, value)
	}
	return dst
}

// At returns a row's i-th value, or Null if there is none.
func At(row string, i int64) string {
	for ; row != ""; i-- {
		var value string
		value, row = Cut(row)
		if i == 0 {
			return value
		}
	}
	return Null
}

// HasNull reports whether any of a row's own values is NULL.
func HasNull(row string) bool {
	for ; row != ""; _, row = Cut(row) {
		if row[0] == Null[0] {
			return true
		}
	}
	return false
}

// Parts returns the parts of a nested value, as a row.
func Parts(value string) string { return value[1 : len(value)-1] }

// Int decodes an integer.
func Int(value string) int64 {
	var n uint64
	if value[0] < zeroTag {
		n = math.MaxUint64
	}
	for i := 1; i < len(value); i++ {
		n = n<<8 | uint64(value[i])
	}
	if value[0] < zeroTag {
		n++
	}
	return int64(n)
}

// Decimal decodes an integer of any size.
func Decimal(value string) decimal.Int {
	var n decimal.Int
	if value[0] < zeroTag {
		n = decimal.Of(-1)
	}
	for i := 1; i < len(value); i++ {
		n = decimal.Int{Hi: n.Hi<<8 | int64(n.Lo>>56), Lo: n.Lo<<8 | uint64(value[i])}
	}
	if value[0] < zeroTag {
		n, _ = n.Add(decimal.Of(1))
	}
	return n
}

// Float decodes a DOUBLE.
func Float(value string) float64 {
	pattern := binary.BigEndian.Uint64([]byte(value[1:9]))
	if pattern>>63 == 0 {
		return math.Float64frombits(^pattern)
	}
	return math.Float64frombits(pattern &^ (1 << 63))
}

// Text decodes a STRING or BYTES. The result is a part of the value, unless that has escapes.
func Text(value string) string {
	text := Parts(value)
	if strings.IndexByte(text, escape) < 0 {
		return text
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == escape {
			i++
			plain.WriteByte(text[i] - 1)
		} else {
			plain.WriteByte(text[i])
		}
	}
	return plain.String()
}

// AppendOrdered appends a value so that the bytes sort as ORDER BY asks. They cannot be decoded.
func AppendOrdered(dst []byte, value string, descending, nullsFirst bool) []byte {
	switch {
	case value == Null && nullsFirst:
		return append(dst, 0)
	case value == Null:
		return append(dst, 0xFF)
	case !descending:
		return append(dst, value...)
	}
	for i := range len(value) {
		dst = append(dst, ^value[i])
	}
	return dst
}
