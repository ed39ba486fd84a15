package state

import (
	"math/bits"
	"slices"
)

// SortAbove sorts numbers by all but their low bits. It needs as much room again, and
// returns that too. A radix sort has no branch for the processor to guess, which makes
// it several times faster than one that compares.
func SortAbove(numbers, room []uint64, lowBits int) (sorted, spare []uint64) {
	const worthCounting = 256
	if len(numbers) < worthCounting {
		slices.Sort(numbers)
		return numbers, room
	}
	room = slices.Grow(room[:0], len(numbers))[:len(numbers)]
	var differing uint64
	for _, n := range numbers {
		differing |= n ^ numbers[0]
	}
	for shift := lowBits; differing>>shift != 0; shift += 8 {
		shift += bits.TrailingZeros64(differing >> shift)
		var next [256]int32
		for _, n := range numbers {
			next[byte(n>>(shift&63))]++
		}
		var start int32
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, n := range numbers {
			digit := byte(n >> (shift & 63))
			room[next[digit]] = n
			next[digit]++
		}
		numbers, room = room, numbers
	}
	return numbers, room
}

// EachTie visits every stretch of sorted numbers that differ only in their low bits.
func EachTie(sorted []uint64, lowBits int, visit func(ties []uint64)) {
	for from, to := 0, 1; from < len(sorted); from, to = to, to+1 {
		for to < len(sorted) && sorted[to]>>lowBits == sorted[from]>>lowBits {
			to++
		}
		if to-from > 1 {
			visit(sorted[from:to])
		}
	}
}
