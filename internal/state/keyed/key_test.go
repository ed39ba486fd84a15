package keyed_test

import (
	"bytes"
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state/keyed"
)

func FuzzCut(f *testing.F) {
	f.Add([]byte("short"), int64(0))
	f.Add([]byte("a key and a number"), int64(-1))
	f.Fuzz(func(t *testing.T, data []byte, other int64) {
		key, number := keyed.Cut(data)
		if len(data) < 8 {
			require.Nil(t, key)
			return
		}
		require.Equal(t, data, keyed.With(nil, key, number))
		require.Equal(t, cmp.Compare(number, other), bytes.Compare(data, keyed.With(nil, key, other)))
	})
}
