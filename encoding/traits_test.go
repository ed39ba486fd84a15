package encoding_test

import (
	"encoding/json"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/encoding"
)

func TestTraitsSayWhatATypeHoldsAtAnyDepth(t *testing.T) {
	type skipping struct {
		Cache int `reprise:"-"`
	}
	assert.True(t, encoding.TraitsOf[[2]struct{ A, B float64 }]().Verbatim())
	assert.Equal(t, encoding.Traits{Text: true, Views: true}, encoding.TraitsOf[struct{ V encoding.View }]())
	assert.Equal(t, encoding.Traits{References: true, Text: true}, encoding.TraitsOf[[]byte]())
	assert.Equal(t, encoding.Traits{Lossy: true}, encoding.TraitsOf[time.Time]())
	assert.Equal(t, encoding.Traits{References: true, Lossy: true}, encoding.TraitsOf[map[int]skipping]())
	assert.Equal(t, encoding.Traits{References: true}, encoding.TraitsOf[struct{ Next *[]int }]())
	assert.True(t, encoding.TraitsOf[big.Float]().References)
}

func TestOnlyATypeWithALikeReferenceCanKeepARecordsMemory(t *testing.T) {
	type line struct{ Amount int64 }
	type order struct {
		ID    uint32
		Raw   json.RawMessage
		Lines []line
		Tags  map[string]bool
		At    time.Time
	}
	assert.True(t, encoding.CanKeep[[]order, order]())
	assert.True(t, encoding.CanKeep[[]byte, order]())
	assert.True(t, encoding.CanKeep[*[4]byte, order]())
	assert.True(t, encoding.CanKeep[*line, order]())
	assert.True(t, encoding.CanKeep[*int64, order](), "a field of a line")
	assert.True(t, encoding.CanKeep[struct{ Tags map[string]bool }, order]())
	assert.False(t, encoding.CanKeep[[]uint32, order]())
	assert.False(t, encoding.CanKeep[[]time.Time, order]())
	assert.False(t, encoding.CanKeep[map[string]int, order]())
	assert.False(t, encoding.CanKeep[[]line, line]())
}
