package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASourceAnnouncesNoMoreOftenThanItsRecordsAndTheClockAllow(t *testing.T) {
	announcements := func(recordsPerMillisecond int) int {
		var a alignment
		for now := time.Millisecond; now <= 300*time.Millisecond; now += time.Millisecond {
			a.records += recordsPerMillisecond
			if a.due(now) {
				a.advance(int64(now), now)
			}
		}
		return a.count
	}
	assert.Equal(t, 100, announcements(1_000_000))
	assert.Equal(t, 30, announcements(820))
	assert.Zero(t, announcements(1))
}
