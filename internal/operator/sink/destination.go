package sink

import (
	"fmt"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A Destination is a stream.Appender, in this package's types. Reclaim, Refusals and Delivered
// are nil unless it is a stream.Reclaimer, a stream.Refuser or a Callback.
type Destination struct {
	Claim     func(lane string) (Mark, error)
	Reclaim   func(lane string) (mark Mark, found bool, err error)
	Append    func(Transaction) error
	Refusals  func(lane string, from uint64) ([]Refusal, error)
	Delivered func(lane string) uint64
	Close     func() error
}

// A Transaction is a stream.Tranche.
type Transaction struct {
	Lane           string
	Previous, Mark Mark
	Records        [][]byte
	SkipRefused    bool
	Reported       uint64
}

// A checkedAppender writes to a Destination. It notices a mark that is lost, and
// collects the records that are refused.
type checkedAppender struct {
	c           *operator.Context
	destination *Destination
	refusals    *refusals
	// marked has the lanes whose marks must be found.
	marked map[string]markedLane
}

// A markedLane is what a checkpoint knows of a lane that has a mark.
type markedLane struct {
	position uint64
	// written says that some of its records are committed.
	written bool
}

func newCheckedAppender(c *operator.Context, destination *Destination, former []State, notes []laneNotes) *checkedAppender {
	a := &checkedAppender{c: c, destination: destination, refusals: newRefusals(c, destination.Refusals), marked: map[string]markedLane{}}
	for subtask, state := range former {
		if c.Restored.Reshaped && !c.Owns(subtask) {
			continue
		}
		lane := state.Lane
		a.refusals.restore(lane.Name, notes[subtask])
		held := len(lane.Held) > 0
		// A lane that gets no more records can repeat none.
		continues := lane.Name == laneName(c) || held && !c.Restored.Committed
		if continues && destination.Reclaim != nil && (notes[subtask].Marked || lane.Position > 0) {
			a.marked[lane.Name] = markedLane{lane.Position, lane.Position > 0 || held && c.Restored.Committed}
		}
	}
	return a
}

func (a *checkedAppender) Claim(lane string) (Mark, error) {
	mark, err := a.claim(lane)
	if err != nil {
		return Mark{}, err
	}
	return mark, a.refusals.collect(lane, mark.Position)
}

func (a *checkedAppender) claim(lane string) (Mark, error) {
	known, marked := a.marked[lane]
	if !marked {
		return a.destination.Claim(lane)
	}
	mark, found, err := a.destination.Reclaim(lane)
	if err != nil || found && (mark != Mark{} || !known.written) {
		return mark, err
	}
	doubt := fmt.Sprintf("the target has lost the mark of the output %s, so its records from %d on may or may not be committed", lane, known.position)
	// To accept the doubt, the job begins new lanes, and comes back here to finish this one.
	if lane == laneName(a.c) || !a.c.AcceptDoubt {
		return Mark{}, &task.DoubtError{Text: doubt}
	}
	a.c.Logger.Warn("writing output again although it is in doubt", "step", a.c.Name(), "doubt", doubt)
	return a.destination.Claim(lane)
}

func (a *checkedAppender) Append(lane string, previous, mark Mark, records [][]byte) error {
	err := a.destination.Append(Transaction{
		Lane: lane, Previous: previous, Mark: mark, Records: records,
		SkipRefused: a.destination.Refusals != nil && a.c.HasDeadLetters(), Reported: a.refusals.reportedIn(lane),
	})
	if err != nil {
		return err
	}
	return a.refusals.collect(lane, mark.Position)
}

// state adds to a release's state.
func (a *checkedAppender) state(state State) State {
	notes := a.refusals.notes()
	notes.Marked = a.destination.Reclaim != nil
	state.Pending = notes.pending()
	return state
}

// hooks adds to a release's hooks. made counts the records that the task has made.
func (a *checkedAppender) hooks(hooks operator.Hooks, made func() uint64) operator.Hooks {
	if a.destination.Refusals == nil {
		return hooks
	}
	prepare, completed := hooks.Prepare, hooks.Completed
	hooks.Prepare = func(epoch task.Epoch) func() error {
		a.refusals.prepare(epoch)
		return prepare(epoch)
	}
	hooks.Completed = func(epoch task.Epoch) {
		a.refusals.complete(epoch)
		completed(epoch)
	}
	hooks.Refusals = a.refusals
	hooks.PendingLetters = func() bool { return a.c.HasDeadLetters() && a.refusals.pendingLetters(made()) }
	return hooks
}
