package reprisetest

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	forever time.Duration = math.MaxInt64
	// maxTurns and maxSleeps turn a job that never comes to rest into an error.
	maxTurns  = 1 << 24
	maxSleeps = 1 << 20
	// With Faults, about one turn in faultOdds is followed by a fault. One call makes
	// at most maxFaults, so that the job gets on.
	faultOdds = 12
	maxFaults = 4
)

// runUntilIdle gives tasks turns and runs background work until there is nothing to do.
func (d *Driver) runUntilIdle() {
	// A source of the user's may have records that no wake has announced.
	for _, r := range d.runners {
		r.Wake()
	}
	for turns, faults := 0, 0; d.err == nil && d.turn(); turns++ {
		if d.faults && faults < maxFaults && d.err == nil && d.random.IntN(faultOdds) == 0 {
			faults++
			d.fault()
		}
		if turns == maxTurns {
			d.fail(fmt.Errorf("the job is still busy after %d turns; does a source never end?", turns))
		}
	}
}

// turn does one piece of work, and reports whether there was any. Without Faults it
// prefers tasks to background work, and earlier steps of the job to later ones.
func (d *Driver) turn() bool {
	choices, first := len(d.runners)+1, 0
	if d.faults {
		first = d.random.IntN(choices)
	}
	for i := range choices {
		if choice := (first + i) % choices; choice < len(d.runners) {
			if r := d.runners[choice]; r.woken.Swap(false) {
				r.turn()
				return true
			}
		} else if len(d.background) > 0 {
			d.runBackground()
			return true
		}
	}
	return false
}

func (d *Driver) runBackground() {
	i := 0
	if d.faults {
		i = d.random.IntN(len(d.background))
	}
	work := d.background[i]
	d.background = slices.Delete(d.background, i, i+1)
	work()
}

func (d *Driver) fault() {
	if d.pending == 0 && d.random.IntN(2) == 0 {
		d.trigger()
		return
	}
	victims := []*runner{d.runners[d.random.IntN(len(d.runners))]}
	for _, r := range d.runners {
		if r != victims[0] && d.random.IntN(3) == 0 {
			victims = append(victims, r)
		}
	}
	d.crash(victims)
}

// sleep moves time to the next moment at which a task has work, or by limit if that
// is sooner, and runs the job. It returns how much time has passed.
func (d *Driver) sleep(limit time.Duration) time.Duration {
	for _, r := range d.runners {
		limit = min(limit, r.wait)
	}
	if limit != forever {
		d.wall, d.elapsed = d.wall+int64(limit), d.elapsed+limit
		d.runUntilIdle()
	}
	return limit
}

// runUntil lets time pass until a condition holds.
func (d *Driver) runUntil(done func() bool, goal string) {
	d.runUntilIdle()
	for sleeps := 0; d.err == nil && !done(); sleeps++ {
		if sleeps == maxSleeps || d.sleep(forever) == forever {
			d.fail(fmt.Errorf("the job does not %s; does a source never end, or wait for another goroutine?", goal))
		}
	}
}
