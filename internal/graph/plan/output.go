package plan

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/reprise-stream/reprise/task"
)

// FilesKey is the name, in task.ChainSnapshot.Steps, of the list of held files that the
// snapshot refers to. A line break follows each name.
const FilesKey = "\x00files"

// An OutputStore keeps, beside the checkpoints, what sinks cannot keep in memory. Each file
// names the writer's last snapshot, and lasts until a later one that does not list it
// has completed.
type OutputStore interface {
	// PutHeld stores records that wait for their commit. No other writer has the same owner.
	PutHeld(after task.Epoch, owner string, end uint64, records []byte) (name string, err error)
	Held(name string) ([]byte, error)
	// PutDelivered notes how many records of a lane a target without marks has taken.
	PutDelivered(after task.Epoch, lane string, position uint64) error
	Delivered(lane string) (position uint64, err error)
}

// A Mark is how far the output of a sink's task had come when it was released.
type Mark struct {
	Step          string
	Position, Sum uint64
}

// OfFailure reports that the mark only says that a request has failed, and its caller was told.
// Its Step is then the service.
func (m Mark) OfFailure() bool { return m.Position == 0 }

// Append appends the mark as a Mark determinant holds it:
//
//	length (varint) | step | position (varint) | sum (8)
func (m Mark) Append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(m.Step))), m.Step...)
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, m.Position), m.Sum)
}

var errBadMark = errors.New("a logged mark is cut short")

// ParseMarks reads what some calls of Append wrote.
func ParseMarks(src []byte) (marks []Mark, err error) {
	for len(src) > 0 {
		length, n := binary.Uvarint(src)
		if n <= 0 || length > uint64(len(src)-n) {
			return nil, errBadMark
		}
		mark := Mark{Step: string(src[n : n+int(length)])}
		src = src[n+int(length):]
		mark.Position, n = binary.Uvarint(src)
		if n <= 0 || len(src) < n+8 {
			return nil, errBadMark
		}
		mark.Sum, src = binary.LittleEndian.Uint64(src[n:]), src[n+8:]
		marks = append(marks, mark)
	}
	return marks, nil
}

// A Migration is what still binds a job from journals that it cannot replay
// exactly. It lasts until the next checkpoint, which waits for it.
type Migration struct {
	// Pushes are fed again, in order, before any new one. The key is the input's name.
	Pushes map[string][][]byte
	// Marks must be reached again, with the same checksum, before a sink releases more.
	Marks map[SinkTask]Mark
	// CatchUpTimeout is how long a sink may come no closer to its mark before it is in doubt.
	CatchUpTimeout time.Duration
}

// A SinkTask is one task of a sink.
type SinkTask struct {
	Step    string
	Subtask int
}
