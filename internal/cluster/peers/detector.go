package peers

import (
	"cmp"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

const (
	// LeastPulses is the shortest silence that is suspect.
	LeastPulses = 10
	// deafPulses is for how long a process must say that it does not hear this one. That is
	// time enough to take it back, if this one was only paused.
	deafPulses = 4
	// forgetPulses is the time in which the longest silence of a process comes to count half.
	forgetPulses = 600
)

// A Detector finds the processes that are cut off, long before failure.timeout would. Each process
// sends all others a pulse at short intervals, with the list of those that it does not hear.
//
// Three things keep it from being wrong. It counts silence in its own pulses, so a pause of
// its own process adds none. A process that has lately been silent for long gets twice as long.
// And a process is cut off only if nobody else is in touch with it either.
//
// It has one owner, and no I/O.
type Detector struct {
	self    protocol.ID
	watched []*watched
	pulses  int
}

// watched is another process of the view. All its times are in pulses.
type watched struct {
	id protocol.ID
	// silent is for how long it has not been heard, and longest the longest such time that has ended.
	silent, longest int
	// suspects is its last list, and deaf for how long that has had this process.
	suspects []protocol.ID
	deaf     int
	// apart is for how long it has been out of touch, in either way.
	apart int
}

func (w *watched) suspect() bool { return w.silent > max(LeastPulses, 2*w.longest) }

// Pulse counts one. heard says whether a process has been heard since the last, and what it last suspected.
func (d *Detector) Pulse(self protocol.ID, view *protocol.View, heard func(protocol.ID) (bool, []protocol.ID)) {
	d.follow(self, view)
	d.pulses++
	for _, w := range d.watched {
		w.silent, w.deaf, w.apart = w.silent+1, w.deaf+1, w.apart+1
		if alive, suspects := heard(w.id); alive {
			w.silent, w.longest, w.suspects = 0, max(w.longest, w.silent-1), suspects
		}
		if !slices.Contains(w.suspects, self) {
			w.deaf = 0
		}
		if !w.suspect() && w.deaf < deafPulses {
			w.apart = 0
		}
		if d.pulses%forgetPulses == 0 {
			w.longest /= 2
		}
	}
}

// follow watches the members and the coordinator, if this process is one of those.
func (d *Detector) follow(self protocol.ID, view *protocol.View) {
	takesPart := func(id protocol.ID) bool { return id == view.Coordinator.ID || view.Has(id) }
	if self != d.self || !takesPart(self) {
		d.self, d.watched = self, nil
		return
	}
	d.watched = slices.DeleteFunc(d.watched, func(w *watched) bool { return !takesPart(w.id) })
	d.watch(view.Coordinator.ID)
	for _, m := range view.Members {
		d.watch(m.ID)
	}
}

func (d *Detector) watch(id protocol.ID) {
	if id != d.self && !slices.ContainsFunc(d.watched, func(w *watched) bool { return w.id == id }) {
		d.watched = append(d.watched, &watched{id: id})
	}
}

// Suspects lists the processes that this one does not hear, for its next pulse.
func (d *Detector) Suspects() (ids []protocol.ID) {
	for _, w := range d.watched {
		if w.suspect() {
			ids = append(ids, w.id)
		}
	}
	return ids
}

// A Side is how many of a job's processes are in touch with this one, itself included.
type Side int

// A process that is cut off finds all others cut off. Its Side tells it that it is the one.
const (
	Minority Side = iota
	Half
	Majority
)

// A Loss is a process that is in touch neither with this one, nor with any that is.
type Loss struct {
	ID protocol.ID
	// Silent is for how many pulses it has not been heard, and Apart for how many it has been out of touch.
	Silent, Apart int
}

// Losses returns the processes that are cut off, and the side that this one is left on.
func (d *Detector) Losses() (losses []Loss, side Side) {
	together := 1
	for _, w := range d.watched {
		if w.apart == 0 {
			together++
		} else if !slices.ContainsFunc(d.watched, w.isReachedBy) {
			losses = append(losses, Loss{w.id, w.silent, w.apart})
		}
	}
	return losses, Half + Side(cmp.Compare(2*together, len(d.watched)+1))
}

// isReachedBy takes a process's word only while it is heard.
func (w *watched) isReachedBy(witness *watched) bool {
	return witness.apart == 0 && !slices.Contains(witness.suspects, w.id) && (w.suspect() || !slices.Contains(w.suspects, witness.id))
}
