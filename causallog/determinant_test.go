package causallog_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/causallog"
)

// Journals outlive a release, so the bytes of each kind are fixed.
var determinants = []struct {
	causallog.Determinant
	name, bytes string
	beginsStep  bool
}{
	{causallog.Determinant{Kind: causallog.Input, Index: 300, Value: 7}, "Input", "\x01\xac\x02\x07", true},
	{causallog.Determinant{Kind: causallog.Read, Index: 1, Data: []byte("ab")}, "Read", "\x02\x01\x02ab", true},
	{causallog.Determinant{Kind: causallog.Completion, Data: []byte("c")}, "Completion", "\x03\x00\x01c", true},
	{causallog.Determinant{Kind: causallog.Tick, Value: 128}, "Tick", "\x04\x80\x01", true},
	{causallog.Determinant{Kind: causallog.Flush}, "Flush", "\x05", true},
	{causallog.Determinant{Kind: causallog.Barrier, Value: 2}, "Barrier", "\x06\x02", true},
	{causallog.Determinant{Kind: causallog.Abort, Value: 3}, "Abort", "\x07\x03", true},
	{causallog.Determinant{Kind: causallog.Seed, Value: math.MaxUint64}, "Seed", "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", false},
	{causallog.Determinant{Kind: causallog.Result, Data: []byte{}}, "Result", "\x09\x00", false},
	{causallog.Determinant{Kind: causallog.Skip}, "Skip", "\x0a", false},
}

func TestEachKindKeepsItsFormat(t *testing.T) {
	for _, want := range determinants {
		assert.Equal(t, want.bytes, string(want.Append(nil)))
		assert.Equal(t, want.name, want.Kind.String())
		assert.Equal(t, want.beginsStep, want.Kind.BeginsTurn(), want.name)

		got, rest, err := causallog.Next([]byte(want.bytes + "rest"))
		require.NoError(t, err)
		assert.Equal(t, want.Determinant, got)
		assert.Equal(t, "rest", string(rest))
		assert.Equal(t, len(got.Data), cap(got.Data), "an append to Data must not reach the log")
	}
}

func TestABadDeterminantIsAnError(t *testing.T) {
	for _, d := range determinants {
		for n := range len(d.bytes) {
			_, _, err := causallog.Next([]byte(d.bytes[:n]))
			assert.ErrorContains(t, err, "cut short", "%d bytes of %s", n, d.name)
		}
	}
	_, _, err := causallog.Next([]byte{200})
	assert.ErrorContains(t, err, "kind 200 is unknown")
	_, _, err = causallog.Next(causallog.Determinant{Kind: causallog.Input, Index: -1}.Append(nil))
	assert.ErrorContains(t, err, "out of range")
}

func FuzzDeterminant(f *testing.F) {
	for _, d := range determinants {
		f.Add([]byte(d.bytes))
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		d, rest, err := causallog.Next(log)
		if err != nil {
			return
		}
		require.Less(t, len(rest), len(log))
		again, rest, err := causallog.Next(d.Append(nil))
		require.NoError(t, err)
		require.Empty(t, rest)
		require.Equal(t, d, again)
	})
}
