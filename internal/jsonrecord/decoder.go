// Package jsonrecord fills in records from JSON, in one pass and by the rules of encoding/json.
//
// Libraries do not tell which keys they have dropped, have no hook for a key or a number in another
// spelling, and allocate for each record. So a type is planned once, by reflection, and the plan
// then works on addresses. Only pointers, slices and maps allocate.
package jsonrecord

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"
	"unicode/utf8"
	"unsafe"
)

// Options say what a Decoder takes beyond the rules of encoding/json.
type Options struct {
	// Lenient takes keys whatever their case, spaces, _ and -, and integers such as 1001.0 and 1e3. It
	// refuses an object within a record, too, if none of its keys names a field.
	Lenient bool
	// ParseTime, if set, reads the times that are not in RFC 3339, or all if PreferParseTime is set.
	ParseTime       func(text string) (time.Time, error)
	PreferParseTime bool
}

// The faults of a whole text.
var (
	ErrNotUTF8 = errors.New("it is not valid UTF-8")
	ErrNull    = errors.New("it is the JSON null, not a record")
)

// A Decoder belongs to one goroutine.
type Decoder[T any] struct{ decoder }

type decoder struct {
	parser
	decode decodeFunc
}

// NewDecoder plans the decoding of a T.
func NewDecoder[T any](options Options) *Decoder[T] {
	return &Decoder[T]{decoder{parser{Options: options}, plans{}.of(reflect.TypeFor[T]())}}
}

// Decode fills in a zero record, which does not refer to the text.
func (d *Decoder[T]) Decode(text []byte, record *T) error {
	return d.fill(text, unsafe.Pointer(record), 0)
}

func (d *decoder) fill(text []byte, into unsafe.Pointer, depth int) error {
	d.printable = isPrintable(text)
	if !d.printable && !utf8.Valid(text) {
		return ErrNotUTF8
	}
	d.text, d.at, d.depth = text, 0, depth
	d.backslash = d.find('\\', 0)
	isNull := d.peek() == 'n'
	err := d.decode(&d.parser, into)
	if err == nil && (d.peek() != 0 || d.at < len(text)) {
		err = errSyntax
	}
	d.text = nil
	switch {
	case err == nil && isNull:
		return ErrNull
	case err != nil && !json.Valid(text):
		return json.Unmarshal(text, new(json.RawMessage)) // It says what was expected, and where.
	}
	return err
}
