package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALaneRestsForAsLongAsTheBrokerMakesItWait(t *testing.T) {
	const ms = time.Millisecond
	var p pace
	after := func(transactions int, took time.Duration) (rest time.Duration) {
		for range transactions {
			rest = p.restAfter(took, 1)
		}
		return rest
	}
	assert.Zero(t, after(10, 30*ms), "a broker that is far away is not overloaded")
	assert.InDelta(t, 8*ms, after(40, 38*ms), float64(ms/2))
	assert.Equal(t, longestRest, after(1, time.Second))
	assert.Zero(t, p.restAfter(time.Second, largeRecords))
	assert.Less(t, after(100, 30*ms), ms/100)
}
