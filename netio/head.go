package netio

import (
	"encoding/binary"
	"errors"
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
