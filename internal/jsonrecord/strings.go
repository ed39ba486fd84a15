package jsonrecord

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// blockBytes is the memory that strings share, and that one which is kept holds on to.
const blockBytes = 32 << 10

// isPrintable takes eight bytes at a time: a subtraction sets the top bit of a byte that it takes below zero.
func isPrintable(text []byte) bool {
	if len(text) < 8 {
		return false // It only spares work.
	}
	last := binary.LittleEndian.Uint64(text[len(text)-8:])
	seen := last | (last - ' '*eachByte)
	for ; len(text) > 8; text = text[8:] {
		w := binary.LittleEndian.Uint64(text)
		seen |= w | (w - ' '*eachByte)
	}
	return seen&(0x80*eachByte) == 0
}

// find returns the next place of a byte from a place on, or the text's length.
func (p *parser) find(c byte, from int) int {
	if i := bytes.IndexByte(p.text[from:], c); i >= 0 {
		return from + i
	}
	return len(p.text)
}

// string lends the string whose quote is next, until the next call.
func (p *parser) string() ([]byte, error) {
	start := p.at + 1
	end := p.find('"', start)
	value := p.text[start:end]
	if p.backslash < end {
		end = p.unescape(start, end)
		value = p.unescaped
	}
	if end == len(p.text) || !p.printable && slices.ContainsFunc(p.text[start:end], func(c byte) bool { return c < ' ' }) {
		return nil, errSyntax
	}
	p.at = end + 1
	return value, nil
}

// unescape returns where a string ends, which is at the first quote unless that is escaped.
func (p *parser) unescape(start, quote int) (end int) {
	p.unescaped = p.unescaped[:0]
	for p.backslash < quote {
		r, size := escape(p.text[p.backslash:])
		if size == 0 {
			return len(p.text)
		}
		p.unescaped, start = utf8.AppendRune(append(p.unescaped, p.text[start:p.backslash]...), r), p.backslash+size
		p.backslash = p.find('\\', start)
		if start > quote {
			quote = p.find('"', start)
		}
	}
	p.unescaped = append(p.unescaped, p.text[start:quote]...)
	return quote
}

// escape reads what begins with a backslash. Its size is 0 if that is no escape.
func escape(text []byte) (r rune, size int) {
	if len(text) < 2 {
		return 0, 0
	}
	switch c := text[1]; c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b', 'f', 'n', 'r', 't':
		return rune("\b\f\n\r\t"[strings.IndexByte("bfnrt", c)]), 2
	}
	first, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if second, ok := codeUnit(text[6:]); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
		return utf16.DecodeRune(first, second), 12
	}
	return first, 6 // Half a pair is appended as U+FFFD.
}

func codeUnit(text []byte) (_ rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

// keep returns a copy that stays valid for ever.
func (p *parser) keep(text []byte) string {
	if len(text) > blockBytes/8 {
		return string(text)
	}
	if p.block.Cap()-p.block.Len() < len(text) {
		p.block.Reset()
		p.block.Grow(blockBytes)
	}
	start := p.block.Len()
	p.block.Write(text)
	return p.block.String()[start:]
}
