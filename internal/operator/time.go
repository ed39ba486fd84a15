package operator

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/task"
)

// Nanos converts a user's time. Times outside the years 1678 to 2262 stop just
// short of the two ends of time, which keep their special meanings.
func Nanos(t time.Time) int64 {
	const limit = task.MaxTime / int64(time.Second)
	switch seconds := t.Unix(); {
	case seconds >= limit:
		return task.MaxTime - 1
	case seconds <= -limit:
		return task.MinTime + 1
	default:
		return seconds*int64(time.Second) + int64(t.Nanosecond())
	}
}

// MaxLeap is how far one record can move event time by itself.
const MaxLeap = int64(24 * time.Hour)

// Records may be dated from the start of 1678 to the end of 2261.
const (
	FirstEventTime = -9_214_560_000 * int64(time.Second)
	endOfEventTime = 9_214_646_400 * int64(time.Second)
)

// InTimeRange reports that a record may have a time.
func InTimeRange(at int64) bool { return FirstEventTime <= at && at < endOfEventTime }

var errNoTime = errors.New("its event time is missing")

// BadTime says why a time is not InTimeRange.
func BadTime(t time.Time) error {
	if t.IsZero() {
		return errNoTime
	}
	return fmt.Errorf("its event time %s is outside the years 1678 to 2261", t.UTC().Format(time.RFC3339))
}

// Time converts a time for users: to UTC, or to the zero Time if there is none.
func Time(nanos int64) time.Time {
	if nanos == task.MinTime {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
