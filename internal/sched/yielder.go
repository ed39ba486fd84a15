package sched

import "time"

// Go preempts a goroutine only after 10 ms, which is more than a host program's whole budget
// for a request. So the engine's work yields by itself.
const (
	// slice is how long a goroutine works between two yields.
	slice = 150 * time.Microsecond
	// longSlice is how long it keeps Go's processor while the engine leaves another free. The
	// host has that one, and a yield would mostly move the work to its thread.
	longSlice = time.Millisecond
	// firstStride and longestStride are in units of work.
	firstStride, longestStride = 64, 4096
	// Work that can wait rests so many times as long as it works. longestRest is how late it may
	// notice that it can wait no more.
	restFactor, longestRest = 7, 30 * time.Millisecond
)

// A Yielder cuts one goroutine's work into slices. It reads the clock only once for a stride
// of work, whose length it fits to the work's cost. A nil Yielder never yields.
type Yielder struct {
	processors   *Processors
	core         coreYields
	stride, left int
	working      bool
	// These are readings of the clock: when the slice began, and the stride.
	sliceBegan, strideBegan time.Duration
	// chargedAt and chargedTime are the clock and the process's time at the last charge.
	chargedAt, chargedTime time.Duration
	restedAt, polledAt     time.Duration
}

// NewYielder returns one that is resting.
func (p *Processors) NewYielder() *Yielder {
	if p == nil {
		return nil
	}
	return &Yielder{processors: p, stride: firstStride, left: firstStride}
}

// Begin precedes work. It may be repeated.
func (y *Yielder) Begin() {
	if y == nil || y.working {
		return
	}
	y.working = true
	y.processors.free.Add(-1)
	// The slice goes on where it was. Tasks that rest often can keep a processor between them.
	now := y.processors.now()
	rested := now - y.restedAt
	y.sliceBegan, y.strideBegan, y.polledAt = y.sliceBegan+rested, y.strideBegan+rested, y.polledAt+rested
	y.beginCharge(now)
}

// Rest precedes a wait for more work.
func (y *Yielder) Rest() {
	if y == nil || !y.working {
		return
	}
	y.working, y.restedAt = false, y.processors.now()
	y.processors.free.Add(1)
	y.charge(y.restedAt)
}

// Worked counts units of work, such as records, and yields if the slice is over.
func (y *Yielder) Worked(units int) {
	if y == nil {
		return
	}
	y.left -= units
	if y.left <= 0 {
		y.endStride()
	}
}

// Batch returns how many units, up to a limit, fit into a slice or two.
func (y *Yielder) Batch(limit int) int {
	if y == nil {
		return limit
	}
	return min(limit, 2*y.stride)
}

func (y *Yielder) endStride() {
	now, done := y.processors.now(), y.stride-y.left
	fitting := time.Duration(done) * slice / max(now-y.strideBegan, 1)
	// One stride may have been held up by the system, or have had little to do.
	y.stride = max(min(int(fitting), 2*y.stride, longestStride), y.stride/4, 1)
	y.left, y.strideBegan = y.stride, now
	y.offer(now)
}

// Offer yields if the slice is over. It reads the clock.
func (y *Yielder) Offer() {
	if y != nil {
		y.offer(y.processors.now())
	}
}

// GiveWay is Offer for work that can wait. Where such work keeps every core busy, a yield is not
// enough: each hop of a record would wait for a turn.
func (y *Yielder) GiveWay() {
	if y == nil {
		return
	}
	if rest := y.restFor(y.processors.now()); rest >= leastPause {
		y.Rest()
		time.Sleep(rest)
		y.Begin()
		y.Offer()
	}
}

func (y *Yielder) restFor(now time.Duration) time.Duration {
	return min(restFactor*(now-y.sliceBegan), longestRest)
}

func (y *Yielder) offer(now time.Duration) {
	p := y.processors
	if now-y.sliceBegan < slice*3/4 {
		return
	}
	if ahead := y.charge(now); ahead >= leastPause {
		p.free.Add(1)
		time.Sleep(ahead)
		p.free.Add(-1)
	} else if y.core.gives(now) {
		yieldCore()
		y.core.waited(now, p.now())
	}
	if p.free.Load() <= 0 || now-y.polledAt >= longSlice {
		p.Yield()
		y.polledAt = now
	}
	y.beginSlice(p.now())
}

func (y *Yielder) beginSlice(now time.Duration) {
	y.sliceBegan, y.strideBegan, y.left = now, now, y.stride
	y.beginCharge(now)
}

func (y *Yielder) beginCharge(now time.Duration) {
	if y.processors.cores > 0 {
		y.chargedAt, y.chargedTime = now, processTime()
	}
}

// charge goes by the clock, since Go does not tell a goroutine's processor time. That of the
// process bounds it, so that waiting for a disk or a call costs little.
func (y *Yielder) charge(now time.Duration) (ahead time.Duration) {
	if y.processors.cores == 0 {
		return 0
	}
	used := processTime()
	work := min(now-y.chargedAt, used-y.chargedTime)
	y.chargedAt, y.chargedTime = now, used
	return y.processors.charge(now, work)
}
