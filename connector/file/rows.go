package file

import (
	"bytes"
	"errors"
	"fmt"
)

// A syntax says how a text divides into rows, and those into cells.
//
// It is RFC 4180, but a quote within an unquoted cell is text, and spaces may surround
// a quoted cell. Package encoding/csv cannot say where a row ends without parsing it.
type syntax struct {
	newline byte
	// delimiter is 0 for JSON Lines, where every line is a row.
	delimiter byte
}

// rowEnd returns the length of the first row with its newline, or -1 if it has none.
func (s syntax) rowEnd(text []byte) int {
	for at, lineEnd := 0, -1; ; {
		if lineEnd < at {
			i := bytes.IndexByte(text[at:], s.newline)
			if i < 0 {
				return -1
			}
			lineEnd = at + i
		}
		quote := -1
		if s.delimiter != 0 {
			quote = bytes.IndexByte(text[at:lineEnd], '"')
		}
		if quote < 0 {
			return lineEnd + 1
		}
		before := bytes.TrimRight(text[:at+quote], " ")
		at += quote + 1
		if len(before) == 0 || before[len(before)-1] == s.delimiter || string(before) == byteOrderMark {
			closing := closingQuote(text[at:])
			if closing < 0 {
				return -1
			}
			at += closing + 1
		}
	}
}

// closingQuote finds the first quote that is not doubled.
func closingQuote(text []byte) int {
	for at := 0; ; at += 2 {
		i := bytes.IndexByte(text[at:], '"')
		if i < 0 {
			return -1
		}
		at += i
		if at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
}

// A cell borrows its text from a row. If it was quoted, quotes within are still doubled.
type cell struct {
	text   []byte
	quoted bool
}

func (c cell) unquoted() []byte {
	if c.quoted && bytes.IndexByte(c.text, '"') >= 0 {
		return bytes.ReplaceAll(c.text, []byte(`""`), []byte(`"`))
	}
	return c.text
}

const maxCells = 16_384

// appendCells splits a row that has no line end.
func appendCells(cells []cell, row []byte, delimiter byte) ([]cell, error) {
	for more := true; more; {
		if len(cells) == maxCells {
			return cells, fmt.Errorf("the row has more than the limit of %d cells", maxCells)
		}
		inner, quoted := bytes.CutPrefix(bytes.TrimLeft(row, " "), []byte{'"'})
		var text []byte
		if !quoted {
			text, row, more = bytes.Cut(row, []byte{delimiter})
			cells = append(cells, cell{text, false})
			continue
		}
		closing := closingQuote(inner)
		if closing < 0 {
			return cells, errors.New("a quote is opened and never closed")
		}
		text, row, more = bytes.Cut(inner[closing+1:], []byte{delimiter})
		if len(bytes.TrimSpace(text)) > 0 {
			return cells, fmt.Errorf("cell %d has text after its closing quote; a quote within quotes must be doubled", len(cells)+1)
		}
		cells = append(cells, cell{inner[:closing], true})
	}
	return cells, nil
}

// isBlankRow also knows the empty rows of spreadsheets, which keep their delimiters.
func isBlankRow(row []byte, delimiter byte) bool {
	for _, c := range row {
		if c != delimiter && c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return false
		}
	}
	return true
}

const byteOrderMark = "\uFEFF"

// trimRow drops the line end, the byte order marks of files that were joined, and
// the Ctrl-Z that DOS tools end a file with.
func trimRow(row []byte) []byte {
	row = bytes.TrimPrefix(row, []byte(byteOrderMark))
	for len(row) > 0 && (row[len(row)-1] == '\n' || row[len(row)-1] == '\r' || row[len(row)-1] == 0x1A) {
		row = row[:len(row)-1]
	}
	return row
}
