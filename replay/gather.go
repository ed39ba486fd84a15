package replay

import (
	"iter"
	"math"
	"slices"
	"time"
)

// A Worker is the ID of a process.
type Worker uint64

// An Incarnation is one life of a task.
type Incarnation struct {
	Task int
	// Number is that of the view which began it.
	Number uint64
}

// Needs is what an incarnation must wait for, besides its state.
type Needs struct {
	// Log is its predecessor's causal log, and Journals what lost workers have stored of that.
	Log, Journals bool
	// NotBefore is the end of its back-off.
	NotBefore time.Duration
}

// A Request asks a survivor for what it holds of some logs. With those it is the answer.
type Request struct {
	// Peer is the worker at the other end.
	Peer  Worker
	View  uint64
	Tasks []int
}

// Effects is what the driver owes the protocol after an Advance.
type Effects struct {
	// Ask goes to survivors, and Answer to those that have asked, with the logs. Either may
	// be dropped if there is no connection: a new one has the asker ask again.
	Ask, Answer []Request
	// ReadJournals says that a task waits for the journals of lost workers.
	ReadJournals bool
	// Start lists the tasks whose logs are whole. Each gets a Session now.
	Start []int
	// Wait is how long no call of Advance is needed, unless an event comes.
	Wait time.Duration
}

// Recoveries is one worker's part in the protocol, up to the start of each replay. Its
// methods are events, and Advance returns what follows from them. The zero value is ready.
type Recoveries struct {
	view uint64
	// survivors is the other members of the view, and unasked those that a Request is due to.
	survivors, unasked []Worker
	recovering         []*recovery

	journalsUnread bool
	journalsRetry  time.Duration

	// These are for answer.go.
	predecessors []predecessor
	requests     []Request
}

// A recovery is an incarnation that has not begun to replay.
type recovery struct {
	Incarnation
	needs    Needs
	phase    Phase
	restored bool
	// awaited is the survivors that have not answered in this view.
	awaited []Worker
}

// Adopted takes a new view, once the worker accepts nothing more from those that it evicts.
//
// That order is what makes gathering safe. When all survivors have answered in one view, no
// living worker can hold or later get a longer prefix than the one gathered. An answer from
// an earlier view is worth nothing: a worker evicted since may have passed on a longer one.
// So every gathering that is not finished begins again.
func (m *Recoveries) Adopted(view uint64, survivors []Worker) {
	m.view, m.survivors, m.unasked, m.requests = view, survivors, slices.Clone(survivors), nil
	for _, r := range m.recovering {
		if len(r.awaited) > 0 {
			r.awaited = slices.Clone(survivors)
		}
	}
}

// Assigned begins the recovery of an incarnation that the view places on this worker.
func (m *Recoveries) Assigned(id Incarnation, needs Needs) {
	r := &recovery{Incarnation: id, needs: needs}
	if needs.Log {
		r.awaited, m.unasked = slices.Clone(m.survivors), slices.Clone(m.survivors)
	}
	m.recovering = append(m.recovering, r)
}

// Restored says that an incarnation's state is that of the last checkpoint. Survivors are
// asked meanwhile.
func (m *Recoveries) Restored(id Incarnation) {
	for _, r := range m.recovering {
		r.restored = r.restored || r.Incarnation == id
	}
}

// Connected says that the connection to a worker is new. The last may have lost a message.
func (m *Recoveries) Connected(peer Worker) {
	if !slices.Contains(m.unasked, peer) {
		m.unasked = append(m.unasked, peer)
	}
}

// Answered says that a survivor's answer has been merged into this worker's logs. All are
// prefixes of one log, so the longest wins.
func (m *Recoveries) Answered(answer Request) {
	for _, r := range m.recovering {
		if answer.View == m.view && slices.Contains(answer.Tasks, r.Task) {
			r.awaited = slices.DeleteFunc(r.awaited, func(w Worker) bool { return w == answer.Peer })
		}
	}
}

// JournalsUnread says whether the view lists journals that are not in this worker's logs yet.
func (m *Recoveries) JournalsUnread(unread bool) { m.journalsUnread = unread }

// JournalsFailed puts off the next attempt to read them.
func (m *Recoveries) JournalsFailed(retry time.Duration) { m.journalsRetry = retry }

// Advance takes every recovery as far as it can go.
func (m *Recoveries) Advance(now time.Duration) Effects {
	fx := Effects{Ask: m.ask(), Answer: m.answer(), Wait: math.MaxInt64}
	for _, r := range m.recovering {
		for m.ends(r, now, &fx) {
			r.phase++
		}
		if r.phase == AwaitingClaims {
			fx.Start = append(fx.Start, r.Task)
		}
	}
	m.recovering = slices.DeleteFunc(m.recovering, func(r *recovery) bool { return r.phase == AwaitingClaims })
	return fx
}

// Phases yields each task that has not begun to replay, and how far it has come.
func (m *Recoveries) Phases() iter.Seq2[int, Phase] {
	return func(yield func(int, Phase) bool) {
		for _, r := range m.recovering {
			if !yield(r.Task, r.phase) {
				return
			}
		}
	}
}

// ends reports whether a recovery's phase is over. If not, it adds to fx what would end it.
func (m *Recoveries) ends(r *recovery, now time.Duration, fx *Effects) bool {
	reached := func(at time.Duration) bool {
		if now < at {
			fx.Wait = min(fx.Wait, at-now)
		}
		return now >= at
	}
	switch r.phase {
	case Restoring:
		return r.restored
	case Gathering:
		return len(r.awaited) == 0
	case Waiting:
		return !m.hasPredecessor(r.Task) && reached(r.needs.NotBefore)
	case ReadingJournals:
		unread := r.needs.Journals && m.journalsUnread
		fx.ReadJournals = fx.ReadJournals || unread && reached(m.journalsRetry)
		return !unread
	}
	return false
}

// ask makes one request to each survivor, for all the tasks that await it.
func (m *Recoveries) ask() (requests []Request) {
	for _, peer := range m.unasked {
		request := Request{Peer: peer, View: m.view}
		for _, r := range m.recovering {
			if slices.Contains(r.awaited, peer) {
				request.Tasks = append(request.Tasks, r.Task)
			}
		}
		if request.Tasks != nil {
			requests = append(requests, request)
		}
	}
	m.unasked = nil
	return requests
}
