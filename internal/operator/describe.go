package operator

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// maxDescribeDepth stops the description of a record that refers to itself.
const maxDescribeDepth = 12

// A Label is all of the description of a struct whose first field it is, unless it is empty.
type Label string

// A DescribedError brings the text of its record, for a record whose type says little to users.
type DescribedError struct {
	Record string
	Err    error
}

func (e DescribedError) Error() string { return e.Err.Error() }

func (e DescribedError) Unwrap() error { return e.Err }

// Describe returns a record's text for an error or a dead letter. Unlike fmt it
// never shows an address, which would differ in a replay, and unlike
// encoding/json it shows unexported fields and runs none of the user's methods.
func Describe[T any](record *T) string {
	var text strings.Builder
	describe(&text, reflect.ValueOf(record).Elem(), 0)
	return text.String()
}

func describe(text *strings.Builder, v reflect.Value, depth int) {
	if depth > maxDescribeDepth || text.Len() > maxLetterText {
		text.WriteString("...")
		return
	}
	switch v.Kind() {
	case reflect.Invalid:
		text.WriteString("nil")
	case reflect.Pointer, reflect.Interface:
		describe(text, v.Elem(), depth+1)
	case reflect.String:
		text.WriteString(strconv.Quote(v.String()))
	case reflect.Struct:
		describeStruct(text, v, depth)
	case reflect.Slice, reflect.Array:
		describeList(text, v, depth)
	case reflect.Map:
		describeMap(text, v, depth)
	case reflect.Bool:
		fmt.Fprint(text, v.Bool())
	default:
		describeNumber(text, v)
	}
}

func describeNumber(text *strings.Builder, v reflect.Value) {
	switch {
	case v.CanInt():
		fmt.Fprint(text, v.Int())
	case v.CanUint():
		fmt.Fprint(text, v.Uint())
	case v.CanFloat():
		text.WriteString(strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()))
	case v.CanComplex():
		fmt.Fprint(text, v.Complex())
	default:
		text.WriteString(v.Type().String())
	}
}

func describeStruct(text *strings.Builder, v reflect.Value, depth int) {
	if v.Type() == reflect.TypeFor[time.Time]() {
		if v.CanInterface() {
			text.WriteString(v.Interface().(time.Time).UTC().Format(time.RFC3339Nano))
		} else {
			text.WriteString("time.Time")
		}
		return
	}
	if v.Type() == reflect.TypeFor[plan.CallID]() {
		text.WriteString(describeRequest(plan.CallID{Caller: v.Field(0).Uint(), Number: v.Field(1).Uint()}))
		return
	}
	if v.NumField() > 0 && v.Field(0).Type() == reflect.TypeFor[Label]() && v.Field(0).Len() > 0 {
		text.WriteString(v.Field(0).String())
		return
	}
	text.WriteByte('{')
	for i := range v.NumField() {
		if i > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(v.Type().Field(i).Name + ":")
		describe(text, v.Field(i), depth+1)
	}
	text.WriteByte('}')
}

func describeList(text *strings.Builder, v reflect.Value, depth int) {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
		text.WriteString(strconv.Quote(string(v.Bytes())))
		return
	}
	text.WriteByte('[')
	for i := 0; i < v.Len() && text.Len() <= maxLetterText; i++ {
		if i > 0 {
			text.WriteByte(' ')
		}
		describe(text, v.Index(i), depth+1)
	}
	text.WriteByte(']')
}

func describeMap(text *strings.Builder, v reflect.Value, depth int) {
	entries := make([]string, 0, v.Len())
	for iter := v.MapRange(); iter.Next(); {
		var entry strings.Builder
		describe(&entry, iter.Key(), depth+1)
		entry.WriteByte(':')
		describe(&entry, iter.Value(), depth+1)
		entries = append(entries, entry.String())
	}
	slices.Sort(entries)
	text.WriteString("map[" + strings.Join(entries, " ") + "]")
}
