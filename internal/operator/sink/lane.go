package sink

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A Callback is a stream.Appender with no place for marks. The engine keeps them for it.
type Callback interface {
	// Delivered returns how many records of a lane it has taken in this process.
	Delivered(lane string) uint64
}

// A Mark is that of package stream.
type Mark struct{ Incarnation, Position, Sum uint64 }

// A Lane is the output of one task to a Destination, as a checkpoint holds it.
type Lane struct {
	Name string
	// Position and Sum cover the records before Held, which are committed.
	Position, Sum uint64
	// Held is the records that may not be; see held.go.
	Held []byte
}

// laneName names the lane that the step's task writes.
func laneName(c *operator.Context) string {
	return fmt.Sprintf("%s/%s/%s/%d", c.Job, c.Name(), c.Lineage, c.Subtask)
}

// A claim is a lane that a task has made its own, and compares with its output.
type claim struct {
	c      *operator.Context
	target *checkedAppender
	lane   string
	// found is the mark that the target had, and last the one that it has now.
	found, last Mark
	// logged is the mark in a journal that could not be replayed. Records up to it may
	// have been released.
	logged place
	// delivered is how far a callback is known to have come.
	delivered uint64
}

// claimLane takes over a lane as a checkpoint left it. It returns the lane without the
// held records that are known to be committed.
func claimLane(c *operator.Context, target *checkedAppender, lane Lane) (*claim, Lane, error) {
	from := place{lane.Position, lane.Sum}
	if c.Restored.Committed {
		err := eachHeld(c.Output, lane.Held, func(record []byte) error {
			from = from.after(record)
			return nil
		})
		if err != nil {
			return nil, lane, err
		}
		lane = Lane{Name: lane.Name, Position: from.position, Sum: from.sum}
	}
	mark, err := target.Claim(lane.Name)
	if err != nil {
		return nil, lane, err
	}
	if mark.Incarnation > c.Incarnation {
		return nil, lane, fmt.Errorf("a later incarnation of the task has written to %s", lane.Name)
	}
	cl := &claim{c: c, target: target, lane: lane.Name, found: mark, last: mark}
	// A target that keeps no marks, or is new, has none to compare.
	if mark != (Mark{}) && mark.Position < from.position {
		return cl, lane, cl.doubt(mark.Position, from.position, "were committed, but the target has lost them")
	}
	if target.destination.Delivered != nil && c.Output != nil {
		cl.delivered, err = c.Output.Delivered(lane.Name)
	}
	if err == nil {
		_, err = cl.holds(from)
	}
	return cl, lane, err
}

const madeDifferently = "are committed, but the job has now made some of them differently"

// holds reports whether the target has the records before a place already.
func (cl *claim) holds(p place) (bool, error) {
	if p.position == cl.found.Position && p.sum != cl.found.Sum || p.position == cl.logged.position && p.sum != cl.logged.sum {
		return true, cl.doubt(0, p.position, madeDifferently)
	}
	return p.position <= max(cl.found.Position, cl.delivered), nil
}

// visible is how many records the outside world may have seen.
func (cl *claim) visible() uint64 { return max(cl.found.Position, cl.logged.position, cl.delivered) }

// reproduced checks that the job has come as far as a position again.
func (cl *claim) reproduced(p place, position uint64) error {
	if p.position < position {
		return cl.doubt(p.position, position, "are committed, but the job cannot make them again")
	}
	return nil
}

func (cl *claim) doubt(from, to uint64, why string) error {
	return &task.DoubtError{Text: fmt.Sprintf("records %d to %d of the output %s %s", from, to-1, cl.lane, why)}
}

func (cl *claim) append(records [][]byte, end place) error {
	next := Mark{Incarnation: cl.c.Incarnation, Position: end.position, Sum: end.sum}
	if err := cl.target.Append(cl.lane, cl.last, next, records); err != nil {
		return err
	}
	cl.last = next
	return nil
}

// noteDelivered tells a callback's successor, in any process, what not to deliver again.
// The task's last snapshot is after.
func (cl *claim) noteDelivered(after task.Epoch) error {
	delivered := cl.target.destination.Delivered
	if delivered == nil || cl.c.Output == nil || delivered(cl.lane) <= cl.delivered {
		return nil
	}
	return cl.c.Output.PutDelivered(after, cl.lane, delivered(cl.lane))
}

func ownLanes(c *operator.Context, former []State) (lanes []Lane) {
	for subtask, state := range former {
		if state.Lane.Name != "" && (!c.Restored.Reshaped || c.Owns(subtask)) {
			lanes = append(lanes, state.Lane)
		}
	}
	return lanes
}

// finishLanes commits what the checkpoint holds of lanes that get no more output.
func finishLanes(c *operator.Context, target *checkedAppender, lanes []Lane) error {
	for _, lane := range lanes {
		var doubt *task.DoubtError
		if err := finishLane(c, target, lane); errors.As(err, &doubt) && c.AcceptDoubt {
			c.Logger.Warn("going on although output is in doubt", "step", c.Name(), "doubt", doubt.Text)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func finishLane(c *operator.Context, target *checkedAppender, lane Lane) error {
	cl, lane, err := claimLane(c, target, lane)
	if err != nil {
		return err
	}
	var records [][]byte
	at, size := place{lane.Position, lane.Sum}, 0
	err = eachHeld(c.Output, lane.Held, func(record []byte) error {
		at = at.after(record)
		if held, err := cl.holds(at); held {
			return err
		}
		records, size = append(records, record), size+len(record)
		if size < transactionBytes {
			return nil
		}
		full := records
		records, size = nil, 0
		return cl.append(full, at)
	})
	if err == nil && len(records) > 0 {
		err = cl.append(records, at)
	}
	if err == nil {
		err = cl.reproduced(at, cl.found.Position)
	}
	return errors.Join(err, cl.noteDelivered(c.Restored.Epoch))
}
