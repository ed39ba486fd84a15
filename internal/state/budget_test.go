package state

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheDefaultBudgetFitsAContainer(t *testing.T) {
	const mebibyte, pool = 1 << 20, 256 << 20
	for limit, want := range map[uint64]int64{
		math.MaxUint64: 4 << 30, 64 << 30: 4 << 30, 4 << 30: 2816 * mebibyte, 2 << 30: 1280 * mebibyte,
		1_000_000_000: 459 * mebibyte, 512 * mebibyte: 128 * mebibyte, 128 * mebibyte: 16 * mebibyte, 0: mebibyte,
	} {
		assert.Equal(t, want, budgetWithin(limit, pool), "under a limit of %d", limit)
	}
}
