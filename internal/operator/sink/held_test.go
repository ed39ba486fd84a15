package sink

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzHeld(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00ab\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, held []byte) {
		size := 0
		err := eachHeld(nil, held, func(record []byte) error {
			size += lengthBytes + len(record)
			return nil
		})
		assert.True(t, err != nil || size == len(held))
	})
}
