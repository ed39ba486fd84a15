package operator

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/task"
)

// An Appender is that of package stream, in this package's types.
type Appender interface {
	Claim(lane string) (Mark, error)
	Append(lane string, previous, mark Mark, records [][]byte) error
	Close() error
}

// A Mark is that of package stream.
type Mark struct{ Incarnation, Position, Sum uint64 }

// A Lane is the output of one task to an Appender, as a checkpoint holds it.
type Lane struct {
	Name string
	// Position and Sum cover the records before Held, which are committed.
	Position, Sum uint64
	// Held is the records that may not be, each behind its length in 4 bytes.
	Held []byte
}

// laneName names the lane that the step's task writes.
func (c *Context) laneName() string {
	return fmt.Sprintf("%s/%s/%s/%d", c.Job, c.Name(), c.Lineage, c.Subtask)
}

const lengthBytes = 4

// A place lies between two records of a lane.
type place struct{ position, sum uint64 }

func (p place) after(record []byte) place {
	return place{p.position + 1, mix(p.sum, xxh3.Hash(record))}
}

var errBadLane = PermanentError{errors.New("the checkpoint's held output is cut short")}

// unpack appends to records those in data.
func unpack(records [][]byte, data []byte) ([][]byte, error) {
	for len(data) > 0 {
		if len(data) < lengthBytes || int(binary.LittleEndian.Uint32(data)) > len(data)-lengthBytes {
			return nil, errBadLane
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(data))
		records, data = append(records, data[lengthBytes:end:end]), data[end:]
	}
	return records, nil
}

// A claim is a lane that a task has made its own, and compares with its output.
type claim struct {
	lane string
	// found is the mark that the target had, and last the one that it has now.
	found, last Mark
	incarnation uint64
}

// claimLane takes over a lane, whose records up to a place are known to be committed.
func claimLane(c *Context, target Appender, lane string, from place) (*claim, error) {
	mark, err := target.Claim(lane)
	if err != nil {
		return nil, err
	}
	if mark.Incarnation > c.Incarnation {
		return nil, fmt.Errorf("a later incarnation of the task has written to %s", lane)
	}
	cl := &claim{lane: lane, found: mark, last: mark, incarnation: c.Incarnation}
	// A target that keeps no marks, or is new, has none to compare.
	if mark != (Mark{}) && mark.Position < from.position {
		return cl, cl.doubt(mark.Position, from.position, "were committed, but the target has lost them")
	}
	_, err = cl.holds(from)
	return cl, err
}

// holds reports whether the target has the records before a place already.
func (cl *claim) holds(p place) (bool, error) {
	if p.position == cl.found.Position && p.sum != cl.found.Sum {
		return true, cl.doubt(0, p.position, "are committed, but the job has now made some of them differently")
	}
	return p.position <= cl.found.Position, nil
}

// reproduced checks that the job has made again all that the target has.
func (cl *claim) reproduced(p place) error {
	if p.position < cl.found.Position {
		return cl.doubt(p.position, cl.found.Position, "are committed, but the job cannot make them again")
	}
	return nil
}

func (cl *claim) doubt(from, to uint64, why string) error {
	return &task.DoubtError{Text: fmt.Sprintf("records %d to %d of the output %s %s", from, to-1, cl.lane, why)}
}

func (cl *claim) append(target Appender, records [][]byte, end place) error {
	next := Mark{Incarnation: cl.incarnation, Position: end.position, Sum: end.sum}
	if err := target.Append(cl.lane, cl.last, next, records); err != nil {
		return err
	}
	cl.last = next
	return nil
}

func ownLanes(c *Context, former []SinkState) (lanes []Lane) {
	for subtask, state := range former {
		if state.Lane.Name != "" && (!c.Restored.Reshaped || c.owns(subtask)) {
			lanes = append(lanes, state.Lane)
		}
	}
	return lanes
}

// finishLanes commits what the checkpoint holds of lanes that get no more output.
func finishLanes(c *Context, target Appender, lanes []Lane) error {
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

func finishLane(c *Context, target Appender, lane Lane) error {
	records, err := unpack(nil, lane.Held)
	if err != nil {
		return err
	}
	at := place{lane.Position, lane.Sum}
	cl, err := claimLane(c, target, lane.Name, at)
	for first, size, i := 0, 0, 0; i < len(records) && err == nil; i++ {
		var held bool
		at, size = at.after(records[i]), size+len(records[i])
		if held, err = cl.holds(at); held {
			first, size = i+1, 0
		} else if size >= trancheBytes || i == len(records)-1 {
			err, first, size = cl.append(target, records[first:i+1], at), i+1, 0
		}
	}
	if err != nil {
		return err
	}
	return cl.reproduced(at)
}
