package sched

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStepRunsAgainAfterAWakeOrItsWait(t *testing.T) {
	g := NewGoroutines(nil, func(err error) { t.Error(err) })
	waits, stepped := []time.Duration{Again, time.Millisecond, Forever, time.Hour, Done}, make(chan time.Duration)
	wake := g.Spawn(func() (wait time.Duration) {
		wait, waits = waits[0], waits[1:]
		stepped <- wait
		return wait
	})
	for wait := range stepped {
		if wait == Done {
			break
		}
		if wait >= time.Hour {
			wake()
		}
	}
	g.Wait()
	assert.Empty(t, waits)
}

func TestAPanicIsReportedAndGoesNoFurther(t *testing.T) {
	var reported error
	g := NewGoroutines(nil, func(err error) { reported = err })
	g.Go(func() { panic("out of cheese") })
	g.Wait()
	assert.ErrorContains(t, reported, "out of cheese")
}

func TestAStepThatEndsItsGoroutineIsReportedAndStillCloses(t *testing.T) {
	var reported error
	g, closed := NewGoroutines(nil, func(err error) { reported = err }), false
	g.Spawn(func() time.Duration {
		if reported == nil {
			runtime.Goexit()
		}
		closed = true
		return Done
	})
	g.Wait()
	assert.ErrorIs(t, reported, errGoexit)
	assert.True(t, closed)
}

func TestWorkThatComesAfterTheEndIsDropped(t *testing.T) {
	g := NewGoroutines(nil, func(err error) { t.Error(err) })
	g.Wait()
	g.Go(func() { t.Error("it ran") })
	assert.Zero(t, g.running.Load())
}
