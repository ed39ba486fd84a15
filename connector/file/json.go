package file

import (
	"bytes"
	standard "encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json"

	"github.com/reprise-stream/reprise/internal/jsonrecord"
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
type lineDecoder[T any] struct{ *jsonrecord.Decoder[T] }

func newLineDecoder[T any](n notation) lineDecoder[T] {
	return lineDecoder[T]{jsonrecord.NewDecoder[T](jsonrecord.Options{Lenient: true, ParseTime: n.parseTime, PreferParseTime: n.timeLayout != ""})}
}

// decode does not keep the line.
func (d lineDecoder[T]) decode(line []byte, record *T) error {
	switch err := d.Decode(line, record); {
	case err == nil:
		return nil
	case errors.Is(err, jsonrecord.ErrNotUTF8):
		return errNotUTF8
	case errors.Is(err, jsonrecord.ErrNull):
		return errors.New("the line is null, not a record")
	case line[0] == '[' || string(line) == "{":
		return fmt.Errorf("%w (%s)", err, oneLineHint)
	case line[0] != '{' && !standard.Valid(line):
		return fmt.Errorf("%w (the line is not JSON; if the file is a table, use file.ReadAs(file.CSV), or in SQL 'format' = 'csv')", err)
	default:
		return err
	}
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
