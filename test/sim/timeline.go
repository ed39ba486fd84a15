package sim

import (
	"container/heap"
	"time"
)

// maxNesting is how many pieces of work can be held up at once; see stall.
const maxNesting = 3

// A timeline is the clock, and all that is yet to happen.
type timeline struct {
	now    time.Duration
	queue  queue
	order  uint64
	events int
	// current is the process whose work is running.
	current *process
	nesting int
}

type event struct {
	at    time.Duration
	order uint64
	// owner is nil for what happens outside any process.
	owner *process
	run   func()
	// index is its place in the queue, or -1.
	index int
}

// after schedules work. While its owner is paused, it waits.
func (w *world) after(delay time.Duration, owner *process, run func()) {
	w.push(&event{owner: owner, run: run}, w.now+delay)
}

func (w *world) push(e *event, at time.Duration) {
	w.order++
	e.at, e.order = at, w.order
	heap.Push(&w.queue, e)
}

// next runs the earliest event, if there is one.
func (w *world) next() bool {
	if len(w.queue) == 0 {
		return false
	}
	e := heap.Pop(&w.queue).(*event)
	w.now, w.current = e.at, e.owner
	switch p := e.owner; {
	case p == nil:
		e.run()
	case p.paused:
		p.held = append(p.held, e)
	default:
		w.events++
		w.digest(uint64(e.at), uint64(p.slot))
		e.run()
		w.observe(p)
	}
	return true
}

func (w *world) runWhile(more func() bool) {
	for more() {
		if !w.next() {
			return
		}
	}
}

// stall sometimes holds up the caller in the middle of its work, as a slow disk or
// a busy processor would. The rest of the world goes on, deeper on the same stack,
// and may pause or kill the caller's process. The caller holds no lock.
func (w *world) stall(oneIn int) {
	p := w.current
	if w.nesting == maxNesting || p.dead || !w.oneIn(oneIn) {
		return
	}
	w.nesting++
	w.count(Stalls, 1)
	waited := false
	w.after(w.upTo(pick(w.random, time.Millisecond/10, time.Millisecond, 4*time.Millisecond)), p, func() { waited = true })
	w.runWhile(func() bool { return (!waited || p.paused) && !w.over() })
	w.nesting--
	w.current = p
}

// queue is a heap of events, earliest first.
type queue []*event

func (q queue) Len() int { return len(q) }

func (q queue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	e := x.(*event)
	e.index, *q = len(*q), append(*q, e)
}

func (q *queue) Pop() any {
	e := (*q)[len(*q)-1]
	e.index, *q = -1, (*q)[:len(*q)-1]
	return e
}
