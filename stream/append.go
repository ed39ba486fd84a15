package stream

import (
	"errors"
	"strconv"
	"time"
)

// An Appender is a connection to a target that can store records and a [Mark] in one
// atomic write, such as a database. The engine holds the output back, and finds out
// from the mark what a predecessor has written. So an Appender can commit at
// checkpoints or immediately, and has nothing to recover itself. A [Sink] returns one
// through [Appending].
//
// The task's goroutine calls Encode. The other methods are called one at a time, may
// overlap with Encode, and may block until the context of [Sink.Open] ends.
type Appender[T any] interface {
	// Encode appends to dst all that Append will need of a record, which it borrows.
	// The same record must always give the same bytes. See [Reject] for one that
	// cannot be written.
	Encode(dst []byte, record *T, at time.Time) ([]byte, error)
	// Claim returns the mark of a lane's last tranche, or the zero Mark if there is
	// none. From then on no write of an earlier claimant may take effect, unless Append
	// itself compares the marks. An Appender may be asked to claim several lanes.
	Claim(lane string) (Mark, error)
	// Append makes a tranche's records visible and stores its mark, both or neither.
	// It fails if the lane has been claimed by another since, or if its mark is not the
	// tranche's Previous. After an error the Appender is closed, so it need not know
	// whether the write took effect.
	Append(tranche Tranche) error
	// Close is called last, when no other call is under way.
	Close() error
}

// A Reclaimer is an [Appender] whose Claim stores a mark even for a new lane. So the
// engine can tell a lane that was never written from one whose mark has been lost, and
// stops in doubt where it would otherwise write records twice.
type Reclaimer interface {
	// Reclaim is Claim for a lane that should have a mark. If it has none, Reclaim
	// stores none.
	Reclaim(lane string) (mark Mark, found bool, err error)
}

// A Refuser is an [Appender] whose target can refuse a record only when it is written,
// as a database does for a constraint. If a tranche has SkipRefused, Append leaves such
// records out, and stores a [Refusal] for each in the same atomic write. The engine
// makes one dead letter of each. Otherwise Append fails with a [Permanent] error.
type Refuser interface {
	// Refusals returns those of a claimed lane from a position on, in order. It is
	// called after every Claim and Append.
	Refusals(lane string, from uint64) ([]Refusal, error)
}

// A Refusal describes a record that Append has left out.
type Refusal struct {
	// Position is the record's in its lane; see [Tranche.Position].
	Position uint64
	// Record and Cause are for the [DeadLetter].
	Record, Cause string
}

// A Mark says how far a lane has been written.
type Mark struct {
	// Incarnation is that of the task that wrote last.
	Incarnation uint64
	// Position counts the lane's records, and Sum is a checksum of them all.
	Position, Sum uint64
}

// A Tranche is records to commit together.
type Tranche struct {
	// Lane names the output of one task of one sink. A job gets new lanes when it
	// starts from nothing or from a savepoint, and when it changes.
	Lane string
	// Previous is the lane's mark before these records, and Mark the one after them.
	Previous, Mark Mark
	// Records holds what Encode made: at least one, and about 8 MiB at most unless a
	// record is larger. Append borrows them.
	Records [][]byte
	// SkipRefused tells a [Refuser] that the job has dead letters.
	SkipRefused bool
	// Reported tells a Refuser that it may forget the refusals before this position.
	Reported uint64
}

// Position returns how many of the lane's records come before Records[i].
func (t Tranche) Position(i int) uint64 { return t.Mark.Position - uint64(len(t.Records)-i) }

// ID returns a name for Records[i] that no other record has, and that is the same
// after any recovery.
func (t Tranche) ID(i int) string {
	var digits [20]byte
	return t.Lane + "/" + string(strconv.AppendUint(digits[:0], t.Position(i), 10))
}

// Appending returns what [Sink.Open] returns for an Appender. The engine must get it
// as it is, not wrapped in another Writer.
func Appending[T any](appender Appender[T]) Writer[T] { return appending[T]{appender} }

type appending[T any] struct{ Appender[T] }

var errWrapped = Permanent(errors.New("the result of stream.Appending was wrapped in another Writer; wrap the Appender instead"))

func (appending[T]) Write(*T, time.Time) error        { return errWrapped }
func (appending[T]) Prepare(uint64) (Prepared, error) { return Prepared{}, errWrapped }
func (appending[T]) Commit(Pending) error             { return errWrapped }
func (appending[T]) Discard() error                   { return errWrapped }
