// Package exact adds numbers without rounding or overflow, so that a sum depends neither
// on the order of its terms nor on those that have been taken out again.
//
// A sum is a head, of the terms' own type, and a Tail with all that the head cannot hold:
//
//	sum = head + Tail.High + Tail.Low + Tail.Rest
//
// The rounding error of a float addition is itself a float, so it is passed down that line.
// Only what falls off the end, overflows or is not finite reaches Rest, which allocates.
// A fixed-point number wide enough for every float would take 270 bytes for each sum.
package exact

import (
	"math"
	"math/big"
)

// Number is any type of integer or float.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// A Tail is what a sum has besides its head. It means the same with a head of any type.
type Tail struct {
	High, Low float64
	Rest      Rest
}

// IsFloat reports whether N is a type of float.
func IsFloat[N Number]() bool { return N(1)/2 != 0 }

// twoSum returns the rounded sum and its error, which is NaN unless all is finite.
func twoSum[N Number](a, b N) (sum, err N) {
	sum = a + b
	taken := sum - a
	return sum, (a - (sum - taken)) + (b - taken)
}

// Add adds a term to a sum, and returns the new head.
func Add[N Number](head N, tail *Tail, term N) N {
	if IsFloat[N]() {
		if sum, err := twoSum(head, term); err == 0 || tail.absorb(float64(err)) {
			return sum
		}
	} else if sum := head + term; sum > head == (term > 0) {
		return sum
	}
	return addWide(head, tail, term, 1)
}

// Subtract undoes Add.
func Subtract[N Number](head N, tail *Tail, term N) N {
	if IsFloat[N]() {
		if sum, err := twoSum(head, -term); err == 0 || tail.absorb(float64(err)) {
			return sum
		}
	} else if sum := head - term; sum < head == (term > 0) {
		return sum
	}
	return addWide(head, tail, term, -1)
}

// absorb adds a rounding error, or returns false and changes nothing.
func (t *Tail) absorb(err float64) bool {
	high, err := twoSum(t.High, err)
	low := t.Low
	if err != 0 {
		if low, err = twoSum(low, err); err != 0 {
			return false
		}
	}
	t.High, t.Low = high, low
	return true
}

// Merge adds another sum, and returns the new head.
func Merge[N Number](head N, tail *Tail, otherHead N, other *Tail) N {
	head = Add(head, tail, otherHead)
	if *other == (Tail{}) {
		return head
	}
	if merged := *tail; other.Rest == "" && merged.absorb(other.High) && merged.absorb(other.Low) {
		*tail = merged
		return head
	}
	w := widen(head, tail)
	w.addTail(other)
	return narrow[N](w, tail)
}

func addWide[N Number](head N, tail *Tail, term N, sign int64) N {
	w := widen(head, tail)
	addTerm(w, term, sign)
	return narrow[N](w, tail)
}

// Integer returns a sum of integers, and if N cannot hold that, its digits instead.
func Integer[N Number](head N, tail *Tail) (sum N, overflow string) {
	if *tail == (Tail{}) {
		return head, ""
	}
	w := widen(head, tail)
	if sum, fits := integer[N](w); fits {
		return sum, ""
	}
	return 0, w.finite.Text('f', 0)
}

// Float returns a sum of floats, rounded once.
func Float[N Number](head N, tail *Tail) N {
	if tail.Low == 0 && tail.Rest == "" {
		if sum, err := twoSum(float64(head), tail.High); err == 0 || !isFloat32[N]() {
			return N(sum)
		}
	}
	w := widen(head, tail)
	if special := w.special(); special != 0 {
		return N(special)
	}
	return nearest[N](&w.finite)
}

func isFloat32[N Number]() bool {
	fine := 1 + 0x1p-30
	return N(fine) == 1
}

func nearest[N Number](x *big.Float) N {
	if isFloat32[N]() {
		f, _ := x.Float32()
		return N(f)
	}
	f, _ := x.Float64()
	return N(f)
}

// Mean divides a sum by a count. It uses the two floats nearest to the sum, which
// are the same however that is shared between head and tail.
func Mean(head float64, tail *Tail, count int64) float64 {
	n := float64(count)
	sum, err := twoSum(head, tail.High)
	if tail.Low != 0 || tail.Rest != "" || math.IsNaN(err) {
		w := widen(head, tail)
		if special := w.special(); special != 0 {
			return special
		}
		sum = nearest[float64](&w.finite)
		if math.IsInf(sum, 0) {
			return nearest[float64](w.finite.Quo(&w.finite, big.NewFloat(n)))
		}
		addTerm(w, sum, -1)
		err = nearest[float64](&w.finite)
	}
	mean := sum / n
	if err == 0 {
		return mean
	}
	return mean + (math.FMA(-mean, n, sum)+err)/n
}

// Split returns two floats that add up to a number exactly. The second is 0 but for
// a very large integer.
func Split[N Number](n N) (high, low float64) {
	high = float64(n)
	if IsFloat[N]() || math.Abs(high) < 1<<53 {
		return high, 0
	}
	rest := N(uint64(n) % (1 << 11))
	return float64(n - rest), float64(rest)
}
