// Package causallog keeps determinants: what a task could not compute from its
// snapshot and its inputs. A Store holds one worker's own logs, its replicas of
// other workers' logs, and a cursor for what each peer still needs.
//
// Beyond the names that the user docs show, this package may change freely.
package causallog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Kind says what a determinant decided.
type Kind uint8

// These begin a turn.
const (
	// Input took the next frame of channel Index, whose checksum is Value.
	Input Kind = iota + 1
	// Read applied the event Data of the source inlet Index.
	Read
	// Completion applied the results Data of the concurrent calls of inlet Index.
	Completion
	// Tick moved the clock forward by Value nanoseconds.
	Tick
	// Flush emitted what the chain held back, and cut the partly filled frames.
	Flush
	// Barrier began checkpoint Value at a source.
	Barrier
	// Abort gave up aligning checkpoint Value.
	Abort
)

// These fall inside a turn, in the order in which the operators asked for them.
const (
	// Seed seeded the random generator with Value, on its first use in an epoch.
	Seed Kind = iota + Abort + 1
	// Result is the outcome Data of a synchronous call.
	Result
	// Skip sent the current record to dead letters.
	Skip
)

// Mark follows a turn that released output. Its Data says how far each sink had come.
const Mark Kind = Skip + 1

// Cut is a Flush of a busy task, whose chain went on holding back what could wait.
const Cut Kind = Mark + 1

// A Determinant is one entry of a log. Its Kind says which fields count.
type Determinant struct {
	Kind  Kind
	Index int
	Value uint64
	Data  []byte
}

// layout is a kind's name and the fields that follow its byte, in this order:
// index and value as unsigned varints, data with its length before it.
type layout struct {
	name               string
	index, value, data bool
}

func (k Kind) layout() layout {
	switch k {
	case Input:
		return layout{name: "Input", index: true, value: true}
	case Read:
		return layout{name: "Read", index: true, data: true}
	case Completion:
		return layout{name: "Completion", index: true, data: true}
	case Tick:
		return layout{name: "Tick", value: true}
	case Flush:
		return layout{name: "Flush"}
	case Barrier:
		return layout{name: "Barrier", value: true}
	case Abort:
		return layout{name: "Abort", value: true}
	case Seed:
		return layout{name: "Seed", value: true}
	case Result:
		return layout{name: "Result", data: true}
	case Skip:
		return layout{name: "Skip"}
	case Mark:
		return layout{name: "Mark", data: true}
	case Cut:
		return layout{name: "Cut"}
	}
	return layout{}
}

func (k Kind) String() string { return k.layout().name }

// BeginsTurn reports whether the task, not an operator, makes this decision.
func (k Kind) BeginsTurn() bool { return k <= Abort || k >= Mark }

// Append appends the encoded determinant to dst.
func (d Determinant) Append(dst []byte) []byte {
	has := d.Kind.layout()
	dst = append(dst, byte(d.Kind))
	if has.index {
		dst = binary.AppendUvarint(dst, uint64(d.Index))
	}
	if has.value {
		dst = binary.AppendUvarint(dst, d.Value)
	}
	if has.data {
		dst = append(binary.AppendUvarint(dst, uint64(len(d.Data))), d.Data...)
	}
	return dst
}

var errCutShort = errors.New("causallog: a determinant is cut short or out of range")

// Next parses the first determinant of log. Its Data is borrowed.
func Next(log []byte) (d Determinant, rest []byte, err error) {
	if len(log) == 0 {
		return Determinant{}, nil, errCutShort
	}
	d.Kind, rest = Kind(log[0]), log[1:]
	has := d.Kind.layout()
	if has.name == "" {
		return Determinant{}, nil, fmt.Errorf("causallog: determinant kind %d is unknown", log[0])
	}
	whole := true
	number := func(present bool, limit uint64) uint64 {
		if !present {
			return 0
		}
		v, n := binary.Uvarint(rest)
		if n <= 0 || v > limit {
			whole = false
			return 0
		}
		rest = rest[n:]
		return v
	}
	d.Index = int(number(has.index, math.MaxInt32))
	d.Value = number(has.value, math.MaxUint64)
	length := int(number(has.data, math.MaxInt32))
	if !whole || length > len(rest) {
		return Determinant{}, nil, errCutShort
	}
	if has.data {
		d.Data = rest[:length:length]
	}
	return d, rest[length:], nil
}
