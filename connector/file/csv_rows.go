package file

import (
	"bytes"
	"errors"
	"fmt"
)

// A syntax says how a text divides into rows, and those into cells.
//
// It is RFC 4180, but a quote within an unquoted cell is text, and spaces may surround
// a quoted cell. Package encoding/csv allocates for each row, cannot say where one ends
// without parsing it, and accepts a bare quote only if it also accepts an unclosed one.
type syntax struct {
	newline byte
	// delimiter is 0 for JSON Lines, where every line is a row.
	delimiter byte
}

// rowEnd returns the length of the first row with its newline, or -1 if it has none.
func (s syntax) rowEnd(text []byte) int {
	finder := rowFinder{syntax: s}
	if size, ended := finder.advance(text); ended {
		return size
	}
	return -1
}

// A rowFinder looks for the end of one row, which may come in pieces.
type rowFinder struct {
	syntax
	state cellState
}

type cellState uint8

const (
	beforeRow cellState = iota
	beforeCell
	inCell
	inQuotes
	afterQuote
)

// advance returns how much of a piece belongs to the row. It jumps from quote to quote.
func (f *rowFinder) advance(piece []byte) (size int, ended bool) {
	for at, lineEnd := 0, -1; ; {
		if f.state == inQuotes {
			closing := bytes.IndexByte(piece[at:], '"')
			if closing < 0 {
				return len(piece), false
			}
			at, f.state = at+closing+1, afterQuote
		}
		if lineEnd < at {
			lineEnd = len(piece)
			if i := bytes.IndexByte(piece[at:], f.newline); i >= 0 {
				lineEnd = at + i
			}
		}
		quote := -1
		if f.delimiter != 0 {
			quote = bytes.IndexByte(piece[at:lineEnd], '"')
		}
		switch {
		case quote < 0 && lineEnd < len(piece):
			return lineEnd + 1, true
		case quote < 0:
			f.pass(piece[at:])
			return len(piece), false
		}
		f.pass(piece[at : at+quote])
		at += quote + 1
		if f.state != inCell {
			f.state = inQuotes
		}
	}
}

// pass notes text that has no quote or newline.
func (f *rowFinder) pass(text []byte) {
	if f.state == beforeRow {
		text, f.state = bytes.TrimPrefix(text, []byte(byteOrderMark)), beforeCell
	}
	switch trimmed := bytes.TrimRight(text, " "); {
	case len(trimmed) > 0 && trimmed[len(trimmed)-1] == f.delimiter:
		f.state = beforeCell
	case len(trimmed) > 0, len(text) > 0 && f.state == afterQuote:
		f.state = inCell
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
