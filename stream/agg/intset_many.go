package agg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// manyInts is the form of an IntSet that is large, or has a number that is.
type manyInts struct {
	// top has the highest numbers, in order. Most that are added fall there, and the bitmap is slow to ask.
	top []word
	// narrow counts the numbers in top and the bitmap.
	narrow int64
	// floor is the first block above the bitmap. Those in top are no lower.
	floor  uint64
	wide   map[int64]struct{}
	bitmap roaring.Bitmap
}

// A word has the number of a block of 32 integers, above a bit for each.
type word uint64

func wordOf(n uint32) word { return word(n/32)<<32 | 1<<(n%32) }

func (w word) block() uint64 { return uint64(w >> 32) }

func (w word) len() int64 { return int64(bits.OnesCount32(uint32(w))) }

func (w word) appendNumbers(dst []uint32) []uint32 {
	for rest := uint32(w); rest != 0; rest &= rest - 1 {
		dst = append(dst, uint32(w.block()*32)+uint32(bits.TrailingZeros32(rest)))
	}
	return dst
}

// Words leave the top once they are topBlocks below the highest, and several have gathered.
const topBlocks, fewWords = 512, 16

func (s *manyInts) len() int64 { return s.narrow + int64(len(s.wide)) }

func (s *manyInts) addWide(n int64) {
	if s.wide == nil {
		s.wide = make(map[int64]struct{})
	}
	s.wide[n] = struct{}{}
}

// guess returns a block's word if that is in the top, and no block above it is missing there. Else it returns nil.
func (s *manyInts) guess(block uint64) *word {
	if last := len(s.top) - 1; last >= 0 {
		if at := uint64(last) + block - s.top[last].block(); at < uint64(len(s.top)) && s.top[at].block() == block {
			return &s.top[at]
		}
	}
	return nil
}

func (s *manyInts) add(w word) {
	if w.block() < s.floor {
		s.addToBitmap(w)
	} else {
		s.addToTop(w)
	}
}

func (s *manyInts) addToBitmap(w word) {
	var room [32]uint32
	for _, n := range w.appendNumbers(room[:0]) {
		if s.bitmap.CheckedAdd(n) {
			s.narrow++
		}
	}
}

func (s *manyInts) addToTop(w word) {
	at := s.placeOf(w.block())
	if at < len(s.top) && s.top[at].block() == w.block() {
		s.narrow += (w &^ s.top[at]).len()
		s.top[at] |= w
		return
	}
	s.top, s.narrow = slices.Insert(s.top, at, w), s.narrow+w.len()
	if len(s.top) >= fewWords {
		if highest := s.top[len(s.top)-1].block(); s.top[len(s.top)/2].block()+topBlocks < highest {
			s.sink(s.placeOf(highest - topBlocks))
		}
	}
}

// placeOf returns how many words of the top are below a block. It looks first among the last few.
func (s *manyInts) placeOf(block uint64) int {
	const lastFew = 8
	at := len(s.top)
	if at > lastFew && s.top[at-lastFew].block() >= block {
		at, _ = slices.BinarySearch(s.top, word(block<<32))
	}
	for at > 0 && s.top[at-1].block() >= block {
		at--
	}
	return at
}

// sink moves the lowest words of the top to the bitmap.
func (s *manyInts) sink(words int) {
	var room [256]uint32
	numbers := room[:0]
	for _, w := range s.top[:words] {
		if len(numbers)+32 > len(room) {
			s.bitmap.AddMany(numbers)
			numbers = numbers[:0]
		}
		numbers, s.floor = w.appendNumbers(numbers), w.block()+1
	}
	s.bitmap.AddMany(numbers)
	s.top = slices.Delete(s.top, 0, words)
}

func (s *manyInts) merge(other *manyInts) {
	for n := range other.wide {
		s.addWide(n)
	}
	// A union rewrites whole blocks of the larger set, which pays only for many numbers.
	const unionFrom = 512
	if other.bitmap.GetCardinality() >= unionFrom {
		s.sink(s.placeOf(other.floor))
		s.bitmap.Or(&other.bitmap)
		s.measure()
	} else {
		other.bitmap.Iterate(func(n uint32) bool {
			s.add(wordOf(n))
			return true
		})
	}
	for _, w := range other.top {
		s.add(w)
	}
}

// measure sets narrow and floor.
func (s *manyInts) measure() {
	s.narrow = int64(s.bitmap.GetCardinality())
	if s.narrow > 0 {
		s.floor = wordOf(s.bitmap.Maximum()).block() + 1
	}
	for _, w := range s.top {
		s.narrow += w.len()
	}
}

// AppendReprise encodes the set:
//
//	uvarint count | that many varints: the wide numbers | the bitmap | the top's words, if any
//
// The bitmap is in roaring's portable format.
func (s *manyInts) AppendReprise(dst []byte) ([]byte, error) {
	dst = binary.AppendUvarint(dst, uint64(len(s.wide)))
	if len(s.wide) > 0 {
		for _, n := range slices.Sorted(maps.Keys(s.wide)) {
			dst = binary.AppendVarint(dst, n)
		}
	}
	buffer := bytes.NewBuffer(dst)
	_, err := s.bitmap.WriteTo(buffer)
	dst = buffer.Bytes()
	for _, w := range s.top {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(w))
	}
	return dst, err
}

var errCutShort = errors.New("a set of integers is cut short")

// UnmarshalReprise decodes what AppendReprise wrote.
func (s *manyInts) UnmarshalReprise(src []byte) error {
	count, size := binary.Uvarint(src)
	if size <= 0 {
		return errCutShort
	}
	for src = src[size:]; count > 0; count-- {
		n, size := binary.Varint(src)
		if size <= 0 {
			return errCutShort
		}
		if n >= 0 && n <= math.MaxUint32 {
			return errors.New("a set of integers has small numbers beside its bitmap")
		}
		s.addWide(n)
		src = src[size:]
	}
	read, err := s.bitmap.ReadFrom(bytes.NewReader(src))
	if err == nil {
		err = s.bitmap.Validate()
	}
	if err != nil {
		return fmt.Errorf("the bitmap of a set of integers: %w", err)
	}
	s.measure()
	return s.readTop(src[read:])
}

func (s *manyInts) readTop(src []byte) error {
	const wordBytes = 8
	if len(src)%wordBytes != 0 {
		return errCutShort
	}
	s.top = make([]word, len(src)/wordBytes)
	least := s.floor
	for i := range s.top {
		w := word(binary.LittleEndian.Uint64(src[i*wordBytes:]))
		if w.block() < least || w.block() > math.MaxUint32/32 || w.len() == 0 {
			return errors.New("the highest numbers of a set of integers are out of order")
		}
		s.top[i], s.narrow, least = w, s.narrow+w.len(), w.block()+1
	}
	return nil
}
