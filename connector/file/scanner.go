package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding"

	"github.com/reprise-stream/reprise/stream"
)

const (
	// blockBytes decides which stripe a line belongs to, so stored positions
	// depend on it.
	blockBytes = 16 << 10
	readBytes  = 2 * sniffBytes
)

var errCutShort = errors.New("the compressed data is cut short")

// A block is the shortest run of whole rows that has at least blockBytes, or
// the rest of the file. Every reader cuts a file into the same blocks.
type block struct {
	mark
	syntax
	text []byte
	// header is nil for JSON Lines.
	header *header
	// long says that the text from longAt on is an excerpt of a row that is too long.
	long   bool
	longAt int
	// last says that nothing is known to follow.
	last bool
}

// A dialect is what the options and a file's name say about how to read it.
type dialect struct {
	charset encoding.Encoding
	// table is nil for JSON Lines.
	table *table
}

// A scanner cuts a file into blocks.
type scanner struct {
	path   string
	text   *text
	syntax syntax
	header *header
	next   mark
	// buffer[start:] is read and not yet cut. readErr is what comes after it.
	buffer  []byte
	start   int
	readErr error
	// Unless the file is whole, a last row without its end is withheld.
	whole, withheld bool
}

// openScanner starts at a mark, or at the beginning if the file cannot seek.
func openScanner(v view, d dialect, from mark) (*scanner, error) {
	s := &scanner{path: v.path, whole: v.whole()}
	var err error
	if s.text, err = openText(v, d.charset); err != nil {
		return nil, s.explain(err)
	}
	s.syntax.newline = s.text.newline
	if err := s.begin(d.table); err != nil {
		s.text.close()
		if s.text.cutShort {
			err = errCutShort
		}
		return nil, s.explain(err)
	}
	s.next.offset += s.text.holeBytes
	if s.text.verbatim && from.offset > 0 {
		s.next = from
		s.text.seek(from.offset)
	}
	return s, nil
}

// begin skips what comes before the first row.
func (s *scanner) begin(t *table) error {
	head, err := s.text.Peek(s.text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if t == nil {
		return checkJSONLines(head, s.text.newline)
	}
	if s.header, err = t.findHeader(head, err != nil && s.whole && !s.text.cutShort, s.text.newline); err != nil {
		return err
	}
	s.syntax, s.next = s.header.syntax, s.header.end
	_, err = s.text.Discard(int(s.next.offset))
	return err
}

// scan returns the next block, which is valid until the next call, or io.EOF.
func (s *scanner) scan() (block, error) {
	for ; ; s.fill() {
		unread := s.buffer[s.start:]
		lastRow, size := s.measure(unread)
		rowBytes := size - 1 - lastRow
		if size < 0 {
			rowBytes = len(unread) - lastRow
		}
		switch {
		case rowBytes > maxLineBytes:
			return s.cutLong(lastRow)
		case size >= 0:
			return s.cut(unread[:size]), nil
		case s.readErr == nil:
		case !errors.Is(s.readErr, io.EOF):
			return block{}, s.explain(s.readErr)
		case !s.whole || s.text.cutShort:
			s.withheld = s.withheld || s.text.cutShort || lastRow < len(unread)
			return s.cutRest(unread[:lastRow])
		default:
			return s.cutRest(unread)
		}
	}
}

func (s *scanner) cutRest(text []byte) (block, error) {
	if len(text) == 0 {
		return block{}, io.EOF
	}
	return s.cut(text), nil
}

// measure returns where the last row of the first block begins, which is the only one
// that can be long, and where it ends, or -1 if the text does not reach that far.
func (s *scanner) measure(text []byte) (lastRow, end int) {
	if s.header == nil {
		end = bytes.LastIndexByte(text[:min(len(text), blockBytes-1)], s.syntax.newline) + 1
	}
	for end < blockBytes {
		size := s.syntax.rowEnd(text[end:])
		if size < 0 {
			return end, -1
		}
		lastRow, end = end, end+size
	}
	return lastRow, end
}

func (s *scanner) cut(text []byte) block {
	b := block{mark: s.next, syntax: s.syntax, text: text, header: s.header}
	s.start += len(text)
	b.last = s.start == len(s.buffer) && errors.Is(s.readErr, io.EOF) && !s.text.cutShort
	s.next = mark{b.index + 1, b.offset + int64(len(text)), b.lines + countLines(text, b.newline)}
	return b
}

func countLines(text []byte, newline byte) int64 { return int64(bytes.Count(text, []byte{newline})) }

// fill at least doubles what is unread, so that measuring a long row anew stays cheap.
func (s *scanner) fill() {
	unread := s.buffer[s.start:]
	size := min(2*max(s.text.Size(), len(unread)), maxLineBytes+readBytes)
	if size > cap(s.buffer) {
		s.buffer = make([]byte, size)
	}
	s.buffer, s.start = append(s.buffer[:0], unread...), 0
	for len(s.buffer) < size && s.readErr == nil {
		var n int
		n, s.readErr = s.text.Read(s.buffer[len(s.buffer):size])
		s.buffer = s.buffer[:len(s.buffer)+n]
	}
}

// explain tells the faults of the disk, which may pass, from those of the content.
func (s *scanner) explain(err error) error {
	if errors.Is(err, errMoved) {
		return err
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return classify(err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	if lines := s.next.lines; lines > 0 {
		return stream.Permanent(fmt.Errorf("%s, after line %d: %w", s.path, lines, err))
	}
	return stream.Permanent(fmt.Errorf("%s: %w", s.path, err))
}
