package netio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/reprise-stream/reprise/encoding"
)

// A Signal is the first byte of a message's head.
type Signal uint8

const (
	// Control marks a message that belongs to no channel.
	Control Signal = iota
	// Data carries consecutive frames as its body, for one credit. The causal
	// deltas that they depend on follow the Head.
	Data
	// Open is the receiver's word on where to start, after either end of a channel
	// or the connection between them is new. It replaces all earlier credits.
	Open
	// Credit lets the sender go on.
	Credit
)

// A Head addresses a message to one end of a channel. After the signal come, as
// unsigned varints:
//
//	Data:          task channel fence
//	Open, Credit:  task channel fence credits next sum consumed
type Head struct {
	Signal Signal
	// Channel is an input of Task for Data, and otherwise an output.
	Task, Channel int
	// Fence is the higher incarnation of the channel's two tasks. It rises when
	// either restarts, and a message with another value is turned away.
	Fence uint64

	Credits int
	// Received is where the receiver stands.
	Received encoding.Position
	// Consumed is where the log of a receiver that is replaying will take it.
	Consumed uint64
}

// Append appends the encoded head to dst.
func (h Head) Append(dst []byte) []byte {
	dst = append(dst, byte(h.Signal))
	numbers := [...]uint64{uint64(h.Task), uint64(h.Channel), h.Fence, uint64(h.Credits), h.Received.Next, h.Received.Sum, h.Consumed}
	for _, n := range numbers[:h.Signal.numbers()] {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func (s Signal) numbers() int {
	if s == Data {
		return 3
	}
	return 7
}

// ParseHead parses the head of a channel's message, and returns what follows it.
func ParseHead(src []byte) (h Head, rest []byte, err error) {
	if len(src) == 0 || Signal(src[0]) < Data || Signal(src[0]) > Credit {
		return Head{}, nil, errors.New("netio: a message has no known signal")
	}
	h.Signal, rest = Signal(src[0]), src[1:]
	var numbers [7]uint64
	for i := range h.Signal.numbers() {
		var size int
		numbers[i], size = binary.Uvarint(rest)
		if size <= 0 {
			return Head{}, nil, errors.New("netio: a message's head is cut short")
		}
		rest = rest[size:]
	}
	if max(numbers[0], numbers[1], numbers[3]) > math.MaxInt32 {
		return Head{}, nil, errors.New("netio: a message's head is out of range")
	}
	h.Task, h.Channel, h.Fence, h.Credits = int(numbers[0]), int(numbers[1]), numbers[2], int(numbers[3])
	h.Received, h.Consumed = encoding.Position{Next: numbers[4], Sum: numbers[5]}, numbers[6]
	return h, rest, nil
}

// Inbound is the receiving end of a channel. Each of its credits is at the sender,
// under way, queued as a delivery, or owed. It owns at least one, so no channel on
// a connection can block another.
type Inbound struct {
	// Window is the number of credits.
	Window int
	// Received is the place after the last frame accepted.
	Received encoding.Position
	// Lossy accepts frames whose numbers jump, for the weaker guarantees.
	Lossy bool

	queued, owed int
}

// Open returns the credits for a sender that starts afresh.
func (in *Inbound) Open() (credits int) {
	in.owed = 0
	return in.Window - in.queued
}

// Accept counts one delivery of frames. After an error nothing has changed.
func (in *Inbound) Accept(frames []byte) error {
	if in.queued+in.owed >= in.Window {
		return errors.New("netio: frames arrived without a credit")
	}
	at := in.Received
	for more := true; more; more = len(frames) > 0 {
		frame, rest, err := encoding.NextFrame(frames)
		if err != nil {
			return err
		}
		if frame.Sequence != at.Next && !in.Lossy {
			return fmt.Errorf("netio: frame %d arrived in place of frame %d", frame.Sequence, at.Next)
		}
		at, frames = at.After(frame), rest
	}
	in.Received = at
	in.queued++
	return nil
}

// Release counts a delivery as used up, and returns the credits to send back. They
// go half a window at a time, to save messages.
func (in *Inbound) Release() (credits int) {
	in.queued--
	in.owed++
	if 2*in.owed >= in.Window {
		credits, in.owed = in.owed, 0
	}
	return credits
}
