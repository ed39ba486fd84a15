package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReadsGrowOnlyWhileTheyAreFullAndCheap(t *testing.T) {
	s := &source[int]{}
	after := func(full bool, eachRecord time.Duration) int {
		s.now += time.Second
		if full {
			s.fullAt = s.now
		}
		s.now += time.Duration(s.limit) * eachRecord
		s.sizeRead()
		return s.limit
	}
	assert.Equal(t, 256, after(false, 0))
	assert.Equal(t, []int{512, 1024, 1024}, []int{after(true, 20), after(true, 20), after(true, 20)})
	assert.Equal(t, 512, after(true, time.Microsecond))
	assert.Equal(t, 256, after(false, 20))
	s.time.MaxDrift = time.Second
	assert.Equal(t, 256, after(true, 20))
}
