package replay

import "slices"

// This is the survivor's side of gathering. It would be trivial, but that a task also
// restarts while its worker lives: in a handover, or after a connector has failed.

// A predecessor is an incarnation on this worker that is stopped, but not closed yet.
type predecessor struct {
	Incarnation
	// writing says that its sinks may still be at work. Its successor must find their
	// targets as they leave them.
	writing bool
	// rescaled says that its number is from before a rescale. Any task may be its successor.
	rescaled bool
}

// Stopped says that an incarnation on this worker is fenced, and logs nothing more.
func (m *Recoveries) Stopped(id Incarnation) {
	m.recovering = slices.DeleteFunc(m.recovering, func(r *recovery) bool { return r.Incarnation == id })
	m.predecessors = append(m.predecessors, predecessor{Incarnation: id, writing: true})
}

// Rescaled says that the tasks that have stopped so far went by other numbers.
func (m *Recoveries) Rescaled() {
	for i := range m.predecessors {
		m.predecessors[i].writing, m.predecessors[i].rescaled = false, true
	}
}

// ConnectorsClosed says that a stopped incarnation has closed its sources and sinks.
func (m *Recoveries) ConnectorsClosed(id Incarnation) {
	if at := slices.IndexFunc(m.predecessors, func(p predecessor) bool { return p.Incarnation == id && p.writing }); at >= 0 {
		m.predecessors[at].writing = false
	}
}

// Closed says that it has closed its state, too.
func (m *Recoveries) Closed(id Incarnation) {
	if at := slices.IndexFunc(m.predecessors, func(p predecessor) bool { return p.Incarnation == id && !p.writing }); at >= 0 {
		m.predecessors = slices.Delete(m.predecessors, at, at+1)
	}
}

func (m *Recoveries) hasPredecessor(task int) bool {
	return slices.ContainsFunc(m.predecessors, func(p predecessor) bool { return p.Task == task || p.rescaled })
}

// Asked takes another worker's request. One from an earlier view is dropped: its sender
// will ask again when it has this one.
func (m *Recoveries) Asked(request Request) {
	if request.View == m.view {
		m.requests = slices.DeleteFunc(m.requests, func(earlier Request) bool { return earlier.Peer == request.Peer })
		m.requests = append(m.requests, request)
	}
}

func (m *Recoveries) answer() (answers []Request) {
	m.requests = slices.DeleteFunc(m.requests, func(request Request) bool {
		due := !slices.ContainsFunc(m.predecessors, func(p predecessor) bool { return p.writing && slices.Contains(request.Tasks, p.Task) })
		if due {
			answers = append(answers, request)
		}
		return due
	})
	return answers
}
