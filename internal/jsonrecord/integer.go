package jsonrecord

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"reflect"
	"strconv"
)

const (
	// MaxIntegerDigits is that of the largest uint64.
	MaxIntegerDigits = 20
	// exactFloatDigits is how many digits survive a float64.
	exactFloatDigits = 15
)

// CutZeroFraction makes 1001 of 1001.0, and leaves any other number as it is.
func CutZeroFraction(number []byte, point byte) []byte {
	if i := bytes.IndexByte(number, point); i > 0 && i < len(number)-1 && len(bytes.TrimLeft(number[i+1:], "0")) == 0 {
		return number[:i]
	}
	return number
}

// AppendExpanded writes a number such as 1.5e3 in plain digits. It fails unless the number
// has an exponent and is exactly whole. It also fails for 1.2345678901234568e+17, a float
// that has lost its last digits.
func AppendExpanded(dst, number []byte, point byte) (_ []byte, ok bool) {
	e := bytes.IndexAny(number, "eE")
	if e < 0 {
		return dst, false
	}
	exponent, err := strconv.ParseInt(string(number[e+1:]), 10, 16)
	mantissa, negative := bytes.CutPrefix(number[:e], []byte("-"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte{point})
	if err != nil || len(whole) == 0 || len(whole)+len(fraction) > 2*MaxIntegerDigits {
		return dst, false
	}
	var buffer [2 * MaxIntegerDigits]byte
	written := bytes.TrimLeft(append(append(buffer[:0], whole...), fraction...), "0")
	digits := bytes.TrimRight(written, "0")
	unwritten := int(exponent) - len(fraction)
	zeros := unwritten + len(written) - len(digits)
	switch {
	case len(digits) == 0:
		return append(dst, '0'), true
	case len(bytes.Trim(digits, "0123456789")) > 0, zeros < 0, len(digits)+zeros > MaxIntegerDigits, unwritten > 0 && len(digits) > exactFloatDigits:
		return dst, false
	case negative:
		dst = append(dst, '-')
	}
	dst = append(dst, digits...)
	for range zeros {
		dst = append(dst, '0')
	}
	return dst, true
}

// smallNatural reads the usual integer: mere digits, which fit a signed type of some bits.
func (p *parser) smallNatural(size int) (n uint64, ok bool) {
	const safeDigits = 18
	text, digits := p.text[p.at:], 0
	if len(text) >= 8 {
		n, digits = leadingDigits(binary.LittleEndian.Uint64(text))
	}
	for ; digits < len(text) && text[digits]-'0' < 10; digits++ {
		n = 10*n + uint64(text[digits]-'0')
	}
	if digits == 0 || digits > safeDigits || digits > 1 && text[0] == '0' || n>>(size-1) != 0 ||
		digits < len(text) && (text[digits] == '.' || text[digits]|0x20 == 'e') {
		return 0, false
	}
	p.at += digits
	return n, true
}

// leadingDigits reads those of eight bytes. It takes no branch on their count, which is hard to predict.
func leadingDigits(word uint64) (n uint64, digits int) {
	word ^= '0' * eachByte
	digits = bits.TrailingZeros64((word|(word+(0x80-10)*eachByte))&(0x80*eachByte)) / 8
	// Neighbours are added up in pairs, fours and eights.
	word <<= 8 * (8 - digits)
	word = (10*word + word>>8) & 0x00FF00FF_00FF00FF
	word = (100*word + word>>16) & 0x0000FFFF_0000FFFF
	return (10_000*word + word>>32) & 0xFFFFFFFF, digits
}

func (p *parser) anyInteger(t reflect.Type, signed bool) (n uint64, err error) {
	number, whole, err := p.number()
	if err != nil {
		return 0, err
	}
	if !whole && p.Lenient {
		var expands bool
		p.digits, expands = AppendExpanded(p.digits[:0], number, '.')
		number = CutZeroFraction(number, '.')
		if expands {
			number = p.digits
		}
	}
	if signed {
		var i int64
		i, err = strconv.ParseInt(string(number), 10, t.Bits())
		n = uint64(i)
	} else {
		n, err = strconv.ParseUint(string(number), 10, t.Bits())
	}
	if err != nil {
		return 0, unfit(number, t)
	}
	return n, nil
}
