package sched

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newProcessors(t *testing.T, share float64) *Processors {
	p, err := NewProcessors(share)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

func TestSlowWorkGetsShortBatches(t *testing.T) {
	y := newProcessors(t, 1).NewYielder()
	y.Begin()
	for range 8 {
		y.strideBegan -= time.Duration(y.stride) * slice
		y.Worked(y.stride)
	}
	assert.Equal(t, 2, y.Batch(256))
	assert.Equal(t, 256, (*Yielder)(nil).Batch(256))
}

func TestWorkBeyondTheShareMustBeWaitedOff(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	p, now := newProcessors(t, 0.25), time.Hour
	assert.Zero(t, p.charge(now, burst/2), "it has saved that up")
	assert.Equal(t, 20*time.Millisecond, p.charge(now, 10*time.Millisecond))
	assert.Equal(t, 25*time.Millisecond, p.charge(now+15*time.Millisecond, 10*time.Millisecond))
}

func TestWorkThatCanWaitRestsForMostOfItsTime(t *testing.T) {
	y := newProcessors(t, 1).NewYielder()
	y.Begin()
	assert.Equal(t, 14*time.Millisecond, y.restFor(y.sliceBegan+2*time.Millisecond))
	assert.Equal(t, longestRest, y.restFor(y.sliceBegan+time.Minute), "it may have waited for a disk")

	before := y.processors.now()
	y.sliceBegan = before - 2*time.Millisecond
	y.GiveWay()
	assert.GreaterOrEqual(t, y.sliceBegan, before+14*time.Millisecond, "the next slice follows the rest")
}
