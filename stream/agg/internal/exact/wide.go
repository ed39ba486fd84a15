package exact

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
)

// A Rest is the part of a sum that its floats cannot hold. It is empty if there is none, or
//
//	varints: the terms that are NaN, +Inf and -Inf; the sign; an exponent of 2 | a big-endian magnitude
//
// It is a string so that copies of a sum are independent.
type Rest string

// wideBits covers the range of float64, and the carries of 2⁶⁴ terms.
const wideBits = 1074 + 1024 + 64

// A wide is a whole sum in one number.
type wide struct {
	finite big.Float
	// Terms that are not finite are counted, so that they can be taken out again.
	nans, positive, negative int64
}

func widen[N Number](head N, tail *Tail) *wide {
	w := new(wide)
	w.finite.SetPrec(wideBits)
	addTerm(w, head, 1)
	w.addTail(tail)
	return w
}

func addTerm[N Number](w *wide, term N, sign int64) {
	switch high, low := Split(term); {
	case math.IsNaN(high):
		w.nans += sign
	case math.IsInf(high, 1):
		w.positive += sign
	case math.IsInf(high, -1):
		w.negative += sign
	case high != 0:
		w.finite.Add(&w.finite, big.NewFloat(float64(sign)*high))
		w.finite.Add(&w.finite, big.NewFloat(float64(sign)*low))
	}
}

var errDamaged = errors.New("a stored sum is damaged")

func (w *wide) addTail(t *Tail) {
	addTerm(w, t.High, 1)
	addTerm(w, t.Low, 1)
	if t.Rest == "" {
		return
	}
	data := []byte(t.Rest)
	next := func() int64 {
		n, size := binary.Varint(data)
		if size <= 0 {
			panic(errDamaged)
		}
		data = data[size:]
		return n
	}
	nans, positive, negative, sign, exponent := next(), next(), next(), next(), next()
	if exponent < -wideBits || exponent > wideBits {
		panic(errDamaged)
	}
	w.nans, w.positive, w.negative = w.nans+nans, w.positive+positive, w.negative+negative
	rest := new(big.Float).SetInt(new(big.Int).SetBytes(data))
	if sign < 0 {
		rest.Neg(rest)
	}
	w.finite.Add(&w.finite, rest.SetMantExp(rest, int(exponent)))
}

// narrow undoes widen, and uses w up. It leaves as little as it can in the Rest.
func narrow[N Number](w *wide, tail *Tail) (head N) {
	*tail = Tail{}
	if IsFloat[N]() {
		head, tail.High, tail.Low = takeFloat[N](w), takeFloat[float64](w), takeFloat[float64](w)
	} else if sum, fits := integer[N](w); fits {
		return sum
	}
	if w.finite.Sign() == 0 && w.nans == 0 && w.positive == 0 && w.negative == 0 {
		return head
	}
	exponent := w.finite.MantExp(nil) - int(w.finite.MinPrec())
	magnitude, _ := w.finite.SetMantExp(&w.finite, -exponent).Int(nil)
	var data []byte
	for _, n := range []int64{w.nans, w.positive, w.negative, int64(magnitude.Sign()), int64(exponent)} {
		data = binary.AppendVarint(data, n)
	}
	tail.Rest = Rest(append(data, magnitude.Bytes()...))
	return head
}

// takeFloat subtracts the nearest float from w, if there is one, and returns it.
func takeFloat[N Number](w *wide) N {
	f := nearest[N](&w.finite)
	if math.IsInf(float64(f), 0) {
		return 0
	}
	addTerm(w, f, -1)
	return f
}

func integer[N Number](w *wide) (sum N, fits bool) {
	if w.finite.Sign() < 0 {
		n, accuracy := w.finite.Int64()
		return N(n), accuracy == big.Exact && N(n) < 0 && int64(N(n)) == n
	}
	n, accuracy := w.finite.Uint64()
	return N(n), accuracy == big.Exact && N(n) >= 0 && uint64(N(n)) == n
}

// special returns the NaN or infinity that the terms make of the sum, or 0.
func (w *wide) special() float64 {
	switch {
	case w.nans > 0 || w.positive > 0 && w.negative > 0:
		return math.NaN()
	case w.positive > 0:
		return math.Inf(1)
	case w.negative > 0:
		return math.Inf(-1)
	}
	return 0
}
