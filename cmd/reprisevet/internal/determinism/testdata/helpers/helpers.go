// Package helpers is what the jobs know only through facts.
package helpers

import (
	"math/rand/v2"
	"time"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers/deep"
	"github.com/reprise-stream/reprise/stream"
)

var (
	Now   = time.Now
	known = map[string]bool{}
)

func Stamped(n int) int64   { return deep.Stamp() + int64(n) }
func NewMeter() *deep.Meter { return &deep.Meter{} }
func Double(n int) int      { return 2 * n }
func Remember(word string)  { known[word] = true }

func Put(m map[string]int, key string) { m[key] = 1 }

func Keys[M ~map[K]V, K comparable, V any](m M) (keys []K) {
	for key := range m {
		keys = append(keys, key)
	}
	return keys
}

func Numbering() func(int) int {
	n := 0
	return func(int) int { n++; return n }
}

// Scaled reads the clock while the job is built, which is harmless.
func Scaled() func(int) int {
	factor := time.Now().Year()
	return func(n int) int { return n * factor }
}

func Twice(s stream.Stream[int], fn func(int) int) stream.Stream[int] {
	return stream.Map(s, func(n int) int { return fn(fn(n)) })
}

type Stage struct{ Keep func(int) bool }

func (s Stage) Apply(in stream.Stream[int]) stream.Stream[int] { return in.Filter(s.Keep) }

func Send(c *stream.Context[int, int], n int) { c.Emit(n) }

//reprisevet:ignore random the sample only decides what is logged
func Sampled() bool { return rand.IntN(100) == 0 }
