package format

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/reprise-stream/reprise/internal/jsonrecord"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// JSON has an object for each row. A member that is missing is NULL, and one without a column
// is passed over.
type JSON struct {
	// ISO writes a T between a timestamp's date and time. Both forms are read.
	ISO bool
	// Strict makes a missing member an error.
	Strict bool
}

// Check implements Format.
func (j JSON) Check(t types.Type) (err error) {
	if t.Kind == types.Map && t.Part(0).Kind != types.String {
		return errors.New("the keys of a MAP in JSON must be STRING")
	}
	for i := 0; i < len(t.Fields) && err == nil; i++ {
		err = j.Check(t.Part(i))
	}
	return err
}

// Decoder implements Format.
func (j JSON) Decoder(fields []types.Field) func([]byte, string) ([]byte, error) {
	d := &jsonDecoder{JSON: j}
	return func(dst []byte, data string) ([]byte, error) {
		data = strings.TrimPrefix(data, "\uFEFF")
		// The standard check also bounds the depth, which gjson does not.
		if !utf8.ValidString(data) || !json.Valid(unsafe.Slice(unsafe.StringData(data), len(data))) {
			return dst, errors.New("it is not valid JSON in UTF-8")
		}
		object := gjson.Parse(data)
		if !object.IsObject() {
			return dst, errors.New("it is no JSON object")
		}
		d.members = d.members[:0]
		return d.object(dst, fields, object, true)
	}
}

type jsonDecoder struct {
	JSON
	// members is a stack, with the fields of each object that is open.
	members []gjson.Result
	sorter  row.MapSorter
	bytes   []byte
}

// placeOf tries the field after the last one first, since members tend to keep their order.
func placeOf(fields []types.Field, name string, guess int) int {
	if guess < len(fields) && fields[guess].Name == name {
		return guess
	}
	if i := slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
}

func (d *jsonDecoder) object(dst []byte, fields []types.Field, object gjson.Result, isRecord bool) (_ []byte, err error) {
	base, next, known, stranger := len(d.members), 0, false, ""
	d.members = slices.Grow(d.members, len(fields))[:base+len(fields)]
	clear(d.members[base:])
	object.ForEach(func(key, value gjson.Result) bool {
		if i := placeOf(fields, key.Str, next); i < 0 {
			stranger = key.Str
		} else if key.Str == fields[i].Name || !d.members[base+i].Exists() {
			d.members[base+i], next, known = value, i+1, true
		}
		return true
	})
	if isRecord && !known && stranger != "" {
		return dst, fmt.Errorf("none of its keys, such as %.80q, names a column", stranger)
	}
	for i, field := range fields {
		if d.Strict && !d.members[base+i].Exists() {
			return dst, fmt.Errorf("%s is missing", field.Name)
		}
		if dst, err = d.value(dst, field.Type, d.members[base+i]); err != nil {
			return dst, fmt.Errorf("%s: %w", field.Name, err)
		}
	}
	d.members = d.members[:base]
	return dst, nil
}

func (d *jsonDecoder) value(dst []byte, t types.Type, value gjson.Result) (_ []byte, err error) {
	switch {
	case value.Type == gjson.Null:
		return append(dst, row.Null...), nil
	case t.Kind == types.Bytes:
		if d.bytes, err = base64.StdEncoding.AppendDecode(d.bytes[:0], []byte(value.Str)); err != nil || value.Type != gjson.String {
			return dst, errors.New("it is no text in base64")
		}
		return row.AppendText(dst, row.Borrow(d.bytes)), nil
	case !t.IsNested() && value.Type == gjson.String:
		return row.Parse(dst, t, value.Str)
	case t.IsInteger() && strings.ContainsAny(value.Raw, "eE") && d.expand(value.Raw):
		return row.Parse(dst, t, row.Borrow(d.bytes))
	case !t.IsNested():
		return row.Parse(dst, t, value.Raw)
	case value.Type != gjson.JSON || value.IsArray() != (t.Kind == types.Array):
		return dst, fmt.Errorf("%.80s is no value of %s", value.Raw, t)
	case t.Kind == types.Row:
		dst, err = d.object(append(dst, row.Open), t.Fields, value, false)
		return append(dst, row.Close), err
	}
	dst = append(dst, row.Open)
	start := len(dst)
	value.ForEach(func(key, part gjson.Result) bool {
		if t.Kind == types.Map {
			dst = row.AppendText(dst, key.Str)
		}
		dst, err = d.value(dst, t.Part(1), part)
		return err == nil
	})
	if t.Kind == types.Map && err == nil {
		dst = d.sorter.Sort(dst, start)
	}
	return append(dst, row.Close), err
}

// expand puts the digits of an integer such as 1e3 into d.bytes.
func (d *jsonDecoder) expand(number string) (ok bool) {
	d.bytes, ok = jsonrecord.AppendExpanded(d.bytes[:0], []byte(number), '.')
	return ok
}

// Encoder implements Format.
func (j JSON) Encoder(fields []types.Field) func([]byte, string) []byte {
	t := types.RowOf(fields...)
	return func(dst []byte, r string) []byte { return j.appendParts(dst, t, r) }
}

func (j JSON) appendParts(dst []byte, t types.Type, parts string) []byte {
	brackets := "{}"
	if t.Kind == types.Array {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := 0; parts != ""; i++ {
		var part string
		part, parts = row.Cut(parts)
		if t.Kind == types.Map && i%2 == 1 {
			dst = append(dst, ':')
		} else if i > 0 {
			dst = append(dst, ',')
		}
		if t.Kind == types.Row {
			dst = append(appendQuoted(dst, t.Fields[i].Name), ':')
		}
		if t.Kind == types.Map && i%2 == 0 && (t.Part(0).Kind != types.String || part == row.Null) {
			dst = appendQuoted(dst, string(row.Format(nil, t.Part(0), part)))
		} else {
			dst = j.appendValue(dst, t.Part(i), part)
		}
	}
	return append(dst, brackets[1])
}

func (j JSON) appendValue(dst []byte, t types.Type, value string) []byte {
	switch {
	case value == row.Null:
		return append(dst, "null"...)
	case t.IsNested():
		return j.appendParts(dst, t, row.Parts(value))
	case t.Kind == types.Boolean:
		return strconv.AppendBool(dst, row.Int(value) != 0)
	case t.Kind == types.String:
		return appendQuoted(dst, row.Text(value))
	case t.Kind == types.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(row.Text(value))), '"')
	case t.IsNumber() && (t.Kind != types.Double || math.Abs(row.Float(value)) <= math.MaxFloat64):
		return row.Format(dst, t, value)
	}
	start := len(dst)
	dst = append(row.Format(append(dst, '"'), t, value), '"')
	if j.ISO && t.Kind == types.Timestamp {
		dst[start+len(`"2006-01-02`)] = 'T'
	}
	return dst
}

func appendQuoted(dst []byte, text string) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ' || r >= 0x7F && r < 0xA0: // Terminals obey the latter too.
			dst = append(dst, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
