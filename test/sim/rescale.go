package sim

import (
	"cmp"
	"fmt"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// rescale starts the job again at another parallelism, from a savepoint or after a kill
// of every process.
func (w *world) rescale(f Fault) {
	if w.oneIn(2) {
		w.interrupted()
		w.restartAll(f)
		return
	}
	lead, dir := w.coordinator(), fmt.Sprint("/savepoint", w.events)
	w.after(0, lead, func() {
		lead.node.Request(protocol.Request{Savepoint: dir, Stop: true}, func(reply protocol.Reply) {
			if reply.Fault.Err() != nil || lead.dead {
				return
			}
			for _, p := range w.slots {
				p.stopped = true
			}
			w.after(0, nil, func() {
				w.count(Savepoints, 1)
				w.savepoint = pick(w.random, "", dir)
				w.restartAll(f)
			})
		})
	})
}

// rescaleLive asks through any process, and the job goes on in the same ones.
func (w *world) rescaleLive(through *process) {
	w.count(Count(LiveRescale), 1)
	present := w.Parallelism
	if w.view != nil {
		present = cmp.Or(w.view.Rescaled, present)
	}
	request := protocol.Request{Parallelism: 1 + (present+w.random.IntN(3))%4}
	w.after(0, through, func() { through.node.Request(request, func(protocol.Reply) {}) })
}

func (w *world) restartAll(f Fault) {
	w.count(Count(f.Kind), 1)
	w.killAll(f.Duration)
	w.rescaled = true
	w.compile(1 + w.random.IntN(4))
}
