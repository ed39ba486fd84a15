package file

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reprise-stream/reprise/stream"
)

const (
	maxLineBytes = 16 << 20
	// maxSkippedBytes bounds the search for the end of a longer line.
	maxSkippedBytes = 1 << 30
	// excerptBytes is how much of such a line its dead letter has.
	excerptBytes = 1 << 10
)

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", maxLineBytes>>20)

// cutLong ends a block with an excerpt of the long row that begins at start, and skips the rest.
func (s *scanner) cutLong(start int) (block, error) {
	unread := s.buffer[s.start:]
	b := block{mark: s.next, syntax: s.syntax, text: slices.Clone(unread[:start+excerptBytes]), header: s.header, long: true, longAt: start}
	linesBefore := b.lines + countLines(unread[:start], b.newline)
	next, row := mark{b.index + 1, b.offset + int64(start), linesBefore}, rowFinder{syntax: s.syntax}
	for s.start += start; ; s.fill() {
		size, ended := row.advance(s.buffer[s.start:])
		next.offset, next.lines = next.offset+int64(size), next.lines+countLines(s.buffer[s.start:][:size], b.newline)
		s.start += size
		atEnd := errors.Is(s.readErr, io.EOF)
		switch {
		case ended, atEnd && s.whole && row.state != inQuotes:
			s.next = next
			return b, nil
		case atEnd && !s.whole:
			s.withheld = true
			if start == 0 {
				return block{}, io.EOF
			}
			b.text, b.long, s.next.index = b.text[:start], false, next.index
			return b, nil
		case atEnd:
			return block{}, stream.Permanent(fmt.Errorf("%s:%d: %w; is a quote opened there and never closed?", s.path, linesBefore+1, errLongLine))
		case s.readErr != nil:
			return block{}, s.explain(s.readErr)
		case next.offset-b.offset > maxSkippedBytes:
			return block{}, stream.Permanent(fmt.Errorf("%s:%d: %w, and does not end within %d GiB", s.path, linesBefore+1, errLongLine, maxSkippedBytes>>30))
		}
	}
}
