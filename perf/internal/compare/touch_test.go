package compare

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReserveIsHeldUntilOthersNeedItOrTheRunEnds(t *testing.T) {
	r, err := newReserve((piecesAhead + 2) * pieceBytes)
	require.NoError(t, err)
	assert.Len(t, r.pieces, 2)
	r.level = math.MaxInt64
	r.supply(t.Context())
	assert.Empty(t, r.pieces)

	require.NoError(t, r.touchPiece())
	ended, end := context.WithCancel(t.Context())
	end()
	r.level = 0
	r.supply(ended)
	assert.Empty(t, r.pieces)
}
