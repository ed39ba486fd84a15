package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/settings"
)

func TestTheWeakerGuaranteesExcuseOnlyRecordsThatARestartCanHaveMet(t *testing.T) {
	early, during, late, invented := item{ID: 1}, item{ID: 2}, item{ID: 3}, item{ID: 4}
	compare := func(guarantee settings.Guarantee, got ...item) error {
		w := &world{result: Result{Counts: Counts{}}}
		w.Settings.Guarantee, w.restarts = guarantee, []int{2}
		w.externalSystems.exposures = map[uint64]exposure{early.ID: {0, 0}, during.ID: {2, 2}, late.ID: {3, 3}, invented.ID: {2, 2}}
		return (&job{w: w}).compare(got, []item{early, during, late})
	}
	assert.NoError(t, compare(settings.AtLeastOnce, early, during, during, late))
	assert.ErrorContains(t, compare(settings.AtLeastOnce, early, early, during, late), "repeated")
	assert.ErrorContains(t, compare(settings.AtLeastOnce, early, during, late, invented), "made up")
	assert.ErrorContains(t, compare(settings.AtLeastOnce, early, late), "lost")

	assert.NoError(t, compare(settings.AtMostOnce, early, late))
	assert.ErrorContains(t, compare(settings.AtMostOnce, late), "lost")
	assert.ErrorContains(t, compare(settings.AtMostOnce, early), "lost")
	assert.ErrorContains(t, compare(settings.AtMostOnce, early, during, during, late), "repeated")
}

func TestATimerThatIsDueAndHasNotFiredIsNoticed(t *testing.T) {
	check := func(rows ...item) error {
		var c chain
		for n := range rows {
			rows[n].Witness.Turn = uint64(n + 1)
			c = c.then(rows[n])
			rows[n].Sum = c.Sum
		}
		return (&job{w: &world{result: Result{Counts: Counts{}}}}).checkStamps(rows, func(item) uint64 { return 0 })
	}
	const due = int64(timerDelay)
	record := func() item { return item{ID: 4, Witness: &witness{}} }
	fires := func(kind timerKind, at, now int64) item {
		return item{At: at, Witness: &witness{Timer: kind, Now: now, Watermark: at}}
	}
	assert.NoError(t, check(record(), fires(eventTimer, due, 0), fires(clockTimer, due, due), fires(eventTimer, endOfInput, due)))
	assert.NoError(t, check(record(), fires(eventTimer, due, 0), fires(eventTimer, endOfInput, due-1)), "the clock has not come that far")
	assert.ErrorContains(t, check(record(), fires(eventTimer, due, 0), fires(eventTimer, endOfInput, due)), "had not fired")
	assert.ErrorContains(t, check(record(), fires(eventTimer, endOfInput, 0)), "never fired")
}
