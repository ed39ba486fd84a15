package file

import (
	"bytes"
	"cmp"
	standard "encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/goccy/go-json"
)

var errNotUTF8 = errors.New("the line is not valid UTF-8; " + charsetHint)

const oneLineHint = "each line must be one whole record; jq -c converts arrays and indented JSON"

// checkJSONLines refuses a file whose first value goes on beyond its line. Some of its
// lines would pass for records, and the others for bad ones.
func checkJSONLines(head []byte, newline byte) error {
	line, _, ended := bytes.Cut(trimLine(head), []byte{newline})
	line = trimLine(line)
	if !ended || len(line) == 0 {
		return nil
	}
	last := line[len(line)-1]
	opens := last == '[' || last == '{' || line[0] == '[' && (last == ',' || last == '}')
	if opens && errors.Is(standard.NewDecoder(bytes.NewReader(line)).Decode(new(standard.RawMessage)), io.ErrUnexpectedEOF) {
		return errors.New("it is one JSON value of many lines; " + oneLineHint)
	}
	return nil
}

// A lineDecoder fills in records from JSON Lines.
type lineDecoder[T any] struct {
	normalizer
	root *shape
	// isStruct says that a T's own UnmarshalJSON must parse an object to fill it in.
	isStruct bool
}

func newLineDecoder[T any](n notation) lineDecoder[T] {
	t := reflect.TypeFor[T]()
	embeds := t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Anonymous
	return lineDecoder[T]{normalizer{notation: n}, shapes{}.of(t), t.Kind() == reflect.Struct && !embeds}
}

// decode does not keep the line.
func (d *lineDecoder[T]) decode(line []byte, record *T) (err error) {
	// The decoder would accept both of these, and silently lose data.
	if !utf8.Valid(line) {
		return errNotUTF8
	}
	if string(line) == "null" {
		return errors.New("the line is null, not a record")
	}
	if d.root != nil {
		if line, err = d.normalize(line, d.root); err != nil {
			return err
		}
	}
	own, decodesItself := any(record).(json.Unmarshaler)
	switch {
	case decodesItself && (d.isStruct && line[0] == '{' && line[len(line)-1] == '}' || standard.Valid(line)):
		err = own.UnmarshalJSON(line) // The decoder would scan the line first.
	case decodesItself:
		err = standard.Unmarshal(line, new(T))
	default:
		if err = json.Unmarshal(line, record); err != nil {
			// The standard decoder is better at naming the field and the value.
			err = cmp.Or(standard.Unmarshal(line, new(T)), err)
		}
	}
	switch {
	case err == nil:
	case line[0] == '[' || string(line) == "{":
		return fmt.Errorf("%w (%s)", err, oneLineHint)
	case line[0] != '{' && !json.Valid(line):
		return fmt.Errorf("%w (the line is not JSON; if the file is a table, use file.ReadAs(file.CSV))", err)
	}
	return err
}

type jsonAppender interface {
	AppendJSON(dst []byte) []byte
}

// jsonEncoder returns a function that appends a record as a line, for one goroutine.
func jsonEncoder[T any]() func(dst []byte, record *T) ([]byte, error) {
	if _, ok := any(new(T)).(jsonAppender); ok {
		return func(dst []byte, record *T) ([]byte, error) {
			text := any(record).(jsonAppender).AppendJSON(dst)
			if len(text) <= len(dst) || bytes.IndexByte(text[len(dst):], '\n') >= 0 {
				return dst, errors.New("its AppendJSON must append one JSON value, with no line break")
			}
			return append(text, '\n'), nil
		}
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	return func(dst []byte, record *T) ([]byte, error) {
		line.Reset()
		err := encoder.Encode(record)
		return append(dst, line.Bytes()...), err
	}
}
