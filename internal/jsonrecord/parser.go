package jsonrecord

import (
	"errors"
	"strings"
)

// maxDepth is that of package encoding/json.
const maxDepth = 10_000

// eachByte repeats a byte throughout a word.
const eachByte = 0x01010101_01010101

// errSyntax never reaches a user, since package encoding/json explains it better.
var errSyntax = errors.New("it is not JSON")

// A parser reads the tokens of one text.
type parser struct {
	Options
	text      []byte
	at, depth int
	// printable says that the text is ASCII without control characters.
	printable bool
	// backslash is the place of the first that no string has passed, or the text's length.
	backslash int

	block             strings.Builder
	unescaped, folded []byte
	digits            []byte
}

// peek returns the next byte that is no space, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

// word passes over some text, if that is next.
func (p *parser) word(word string) bool {
	found := len(p.text)-p.at >= len(word) && string(p.text[p.at:p.at+len(word)]) == word
	if found {
		p.at += len(word)
	}
	return found
}

// open passes over a bracket, and reports whether an element follows.
func (p *parser) open(end byte) (more bool, err error) {
	p.at++
	if p.depth == maxDepth {
		return false, errSyntax
	}
	if p.peek() == end {
		p.at++
		return false, nil
	}
	p.depth++
	return true, nil
}

// next passes over what follows an element, and reports whether that was a comma.
func (p *parser) next(end byte) (more bool, err error) {
	c := p.peek()
	if c != ',' && c != end {
		return false, errSyntax
	}
	p.at++
	if c == end {
		p.depth--
	}
	return c == ',', nil
}

// each calls a function at each element of the array or object that is next.
func (p *parser) each(end byte, element func() error) error {
	more, err := p.open(end)
	for more {
		if err := element(); err != nil {
			return err
		}
		more, err = p.next(end)
	}
	return err
}

// key lends a member's name, as string does, and passes over its colon.
func (p *parser) key() ([]byte, error) {
	if p.peek() != '"' {
		return nil, errSyntax
	}
	key, err := p.string()
	if err != nil || p.peek() != ':' {
		return nil, errSyntax
	}
	p.at++
	return key, nil
}

// digitsFrom returns where a run of digits ends.
func digitsFrom(text []byte, at int) int {
	for at < len(text) && text[at]-'0' < 10 {
		at++
	}
	return at
}

// number lends the number that is next. If it is whole, it has only a sign and digits.
func (p *parser) number() (number []byte, whole bool, err error) {
	text, at := p.text, p.at
	passOver := func(set string) bool {
		found := at < len(text) && strings.IndexByte(set, text[at]) >= 0
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		start := at
		at = digitsFrom(text, at)
		return at > start
	}
	passOver("-")
	ok := passOver("0") || digits()
	integerEnd := at
	if passOver(".") {
		ok = digits() && ok
	}
	if passOver("eE") {
		passOver("+-")
		ok = digits() && ok
	}
	if !ok {
		return nil, false, errSyntax
	}
	number, p.at = text[p.at:at], at
	return number, at == integerEnd, nil
}

// skip passes over any value, and checks its syntax.
func (p *parser) skip() (err error) {
	switch p.peek() {
	case '"':
		_, err = p.string()
	case '[':
		err = p.each(']', p.skip)
	case '{':
		err = p.each('}', func() error {
			if _, err := p.key(); err != nil {
				return err
			}
			return p.skip()
		})
	default:
		if !p.word("null") && !p.word("true") && !p.word("false") {
			_, _, err = p.number()
		}
	}
	return err
}

// raw lends the text of any value.
func (p *parser) raw() ([]byte, error) {
	p.peek()
	start := p.at
	err := p.skip()
	return p.text[start:p.at], err
}
