package window

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/task"
)

func TestDaysCoverTimeWithoutGapOrOverlapInAwkwardZones(t *testing.T) {
	for name, year := range map[string]int{
		"America/Sao_Paulo":   2017, // skips midnight
		"America/Havana":      2020, // repeats the hour after midnight
		"America/St_Johns":    2005, // goes back across midnight
		"Pacific/Apia":        2011, // skips a day
		"Australia/Lord_Howe": 2040, // shifts by half an hour, by a rule for years to come
	} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		at := time.Date(year, 1, 1, 12, 0, 0, 0, zone).UnixNano()
		for range 370 {
			span := dayAround(at, zone)
			before, first := time.Unix(0, span.Start-1).In(zone), time.Unix(0, span.Start).In(zone)
			require.Less(t, before.Format(time.DateOnly), first.Format(time.DateOnly), "%s at %v", name, first)
			require.InDelta(t, day, span.End-span.Start, float64(time.Hour), "%s at %v", name, first)
			for _, inside := range []int64{span.Start, span.Start + int64(30*time.Minute), span.End - 1} {
				require.Equal(t, span, dayAround(inside, zone), "%s at %v", name, first)
			}
			at = span.End
			require.Equal(t, at, dayAround(at, zone).Start)
		}
	}
}

func TestHoppingSlicesShareAllTheirWindows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		size := 1 + random.Int64N(20)
		slide, at := 1+random.Int64N(size), random.Int64N(100)-50
		var want []Span
		for start := -100 * slide; start <= at; start += slide {
			if at < start+size {
				want = append(want, Span{start, start + size})
			}
		}
		grid, _ := NewKind(Hopping, size, slide).Grid()
		require.Equal(t, want, listed(grid.Holding(at)), "%d by %d at %d", size, slide, at)
		slice := grid.slice(at)
		for _, window := range want {
			require.True(t, window.holds(slice.Start) && window.holds(slice.End-1), "%d by %d at %d", size, slide, at)
		}
	}
}

func TestWindowsAtTheEndsOfTimeDoNotOverflow(t *testing.T) {
	for _, kind := range []Kind{NewKind(Tumbling, 1, 1), NewKind(Hopping, maxSize, maxSize/3+1), DaysIn(time.UTC)} {
		for _, at := range []int64{task.MinTime, task.MinTime + 1, task.MaxTime - 1} {
			grid, _ := kind.Grid()
			windows := listed(grid.Holding(at))
			require.NotEmpty(t, windows)
			for _, window := range windows {
				require.True(t, window.holds(kind.clamp(at)), "%v at %d: %v", kind, at, window)
			}
		}
	}
}

func listed(series Series) (windows []Span) {
	for i := range series.Len {
		windows = append(windows, series.At(i))
	}
	return windows
}
