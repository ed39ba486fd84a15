package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/reprise-stream/reprise/bufpool"
)

// A message is:
//
//	0             4             8          12
//	| head length | body length | checksum | head | body
//
// The checksum covers the lengths and the head. A body carries its own, which
// goes with it into the in-flight log and to disk.
const (
	lengthsBytes = 8
	prefixBytes  = 12

	// MaxHeadBytes limits a head. A body is limited to one pooled buffer.
	MaxHeadBytes = 1 << 30

	// keepBytes is the most scratch memory that outlasts the message it grew for.
	keepBytes = 1 << 20
)

// CheckLengths reports a message that is over the limits.
func CheckLengths(head, body, bufferBytes int64) error {
	if head > MaxHeadBytes {
		return fmt.Errorf("a message head of %d bytes is over the limit of %d", head, MaxHeadBytes)
	}
	if body > bufferBytes {
		return fmt.Errorf("a message body of %d bytes does not fit in a buffer of %d", body, bufferBytes)
	}
	return nil
}

func emptied(scratch []byte) []byte {
	if cap(scratch) > keepBytes {
		return nil
	}
	return scratch[:0]
}

// An Outbox holds messages until they are written. Its zero value is empty.
type Outbox struct {
	heads   []byte // the prefixes and heads of all messages, end to end
	bodies  []queuedBody
	bytes   int
	written int
	slices  [][]byte
}

type queuedBody struct {
	bufpool.Slice
	after int // how much of heads goes before it
}

// Add queues a message, which must pass CheckLengths. It copies head and takes body.
func (o *Outbox) Add(head []byte, body bufpool.Slice) {
	start := len(o.heads)
	o.heads = binary.LittleEndian.AppendUint32(o.heads, uint32(len(head)))
	o.heads = binary.LittleEndian.AppendUint32(o.heads, uint32(len(body.Data)))
	o.heads = append(append(o.heads, 0, 0, 0, 0), head...)
	// Summing the copy keeps the caller's head from escaping to the heap.
	message := o.heads[start:]
	binary.LittleEndian.PutUint32(message[lengthsBytes:], checksum(message[:lengthsBytes], message[prefixBytes:]))
	o.bytes += len(message) + len(body.Data)
	if len(body.Data) == 0 {
		body.Release()
		return
	}
	o.bodies = append(o.bodies, queuedBody{body, len(o.heads)})
}

// Len returns the number of bytes still to be written.
func (o *Outbox) Len() int { return o.bytes - o.written }

// Slices lends the bytes still to be written, until the next call of any method.
// The caller may change the outer slice.
func (o *Outbox) Slices() [][]byte {
	o.slices = o.slices[:0]
	skip, from := o.written, 0
	add := func(b []byte) {
		if skip < len(b) {
			o.slices = append(o.slices, b[skip:])
		}
		skip = max(0, skip-len(b))
	}
	for _, body := range o.bodies {
		add(o.heads[from:body.after])
		add(body.Data)
		from = body.after
	}
	add(o.heads[from:])
	return o.slices
}

// Written notes that n more bytes were written. Once all are, the Outbox resets.
func (o *Outbox) Written(n int) {
	o.written += n
	if o.written == o.bytes {
		o.Reset()
	}
}

// Reset drops all messages and releases their bodies.
func (o *Outbox) Reset() {
	for _, body := range o.bodies {
		body.Release()
	}
	clear(o.bodies)
	clear(o.slices)
	*o = Outbox{heads: emptied(o.heads), bodies: o.bodies[:0], slices: o.slices[:0]}
}

// A Message is what a Parser yields. Head is lent until the Parser's next call,
// and Body is handed over.
type Message struct {
	Head []byte
	Body bufpool.Slice
}

// A Parser cuts a stream into messages, in whatever pieces it arrives. A body is
// copied once, into a pooled buffer. A head's memory grows as its bytes arrive,
// never on the word of a length.
type Parser struct {
	pool    *bufpool.Pool
	offset  int64  // of the current message in the stream
	front   []byte // as much of its prefix and head as has arrived
	body    bufpool.Slice
	yielded bool // front is still lent out
}

// NewParser returns a Parser that takes its buffers from pool.
func NewParser(pool *bufpool.Pool) *Parser { return &Parser{pool: pool} }

// Next consumes *input up to the end of a message. If the input runs out first,
// ok is false. After an error only Release may be called.
func (p *Parser) Next(input *[]byte) (m Message, ok bool, err error) {
	if p.yielded {
		p.front, p.yielded = emptied(p.front), false
	}
	if !fill(&p.front, prefixBytes, input) {
		return Message{}, false, nil
	}
	headBytes, bodyBytes := binary.LittleEndian.Uint32(p.front), binary.LittleEndian.Uint32(p.front[4:])
	if p.body.Buffer == nil {
		if err := CheckLengths(int64(headBytes), int64(bodyBytes), int64(p.pool.BufferBytes())); err != nil {
			return Message{}, false, fmt.Errorf("at offset %d: %w", p.offset, err)
		}
		if !fill(&p.front, prefixBytes+int(headBytes), input) {
			return Message{}, false, nil
		}
		if checksum(p.front[:lengthsBytes], p.front[prefixBytes:]) != binary.LittleEndian.Uint32(p.front[lengthsBytes:]) {
			return Message{}, false, fmt.Errorf("at offset %d: a message does not match its checksum", p.offset)
		}
		if bodyBytes > 0 {
			buffer := p.pool.Take(bufpool.Receive)
			p.body = bufpool.Slice{Buffer: buffer, Data: buffer.Bytes()[:0]}
		}
	}
	if !fill(&p.body.Data, int(bodyBytes), input) {
		return Message{}, false, nil
	}
	m = Message{Head: p.front[prefixBytes:], Body: p.body}
	p.offset += int64(len(p.front)) + int64(bodyBytes)
	p.body, p.yielded = bufpool.Slice{}, true
	return m, true, nil
}

// fill moves bytes from input to dst until that has want, and reports whether it has.
func fill(dst *[]byte, want int, input *[]byte) bool {
	if n := min(want-len(*dst), len(*input)); n > 0 {
		*dst = append(*dst, (*input)[:n]...)
		*input = (*input)[n:]
	}
	return len(*dst) >= want
}

// Release drops a partly received message.
func (p *Parser) Release() {
	p.body.Release()
	p.front, p.body = nil, bufpool.Slice{}
}
