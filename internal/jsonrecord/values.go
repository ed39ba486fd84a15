package jsonrecord

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unsafe"
)

// A decodeFunc reads the next value into memory of the type that it was planned for.
type decodeFunc func(p *parser, into unsafe.Pointer) error

// plans holds those that are begun, so that a type may contain itself.
type plans map[reflect.Type]*decodeFunc

func (known plans) of(t reflect.Type) decodeFunc {
	if begun := known[t]; begun != nil && *begun != nil {
		return *begun
	} else if begun != nil {
		return func(p *parser, into unsafe.Pointer) error { return (*begun)(p, into) }
	}
	known[t] = new(decodeFunc)
	*known[t] = known.plan(t)
	return *known[t]
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func (known plans) plan(t reflect.Type) decodeFunc {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return decodeTime
	case implements[json.Unmarshaler](t):
		return byItself(t)
	case implements[encoding.TextUnmarshaler](t), t == reflect.TypeFor[json.Number]():
		return byLibrary(t)
	case zero.CanInt(), zero.CanUint():
		return integer(t)
	case zero.CanFloat():
		return float(t)
	}
	switch t.Kind() {
	case reflect.Bool:
		return boolean(t)
	case reflect.String:
		return text(t)
	case reflect.Pointer:
		return known.pointer(t)
	case reflect.Struct:
		return known.structure(t)
	case reflect.Slice, reflect.Array:
		return known.list(t)
	case reflect.Map:
		return known.mapping(t)
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return decodeAny
		}
	default:
	}
	return byLibrary(t)
}

// other takes a value that is not of a type's kind. Only null is no mistake, and changes nothing.
func (p *parser) other(t reflect.Type) error {
	raw, err := p.raw()
	if err != nil || raw[0] == 'n' {
		return err
	}
	what := map[byte]string{'"': "string", '{': "object", '[': "array", 't': "bool", 'f': "bool"}[raw[0]]
	if what == "" {
		what = "number"
	}
	return &json.UnmarshalTypeError{Value: what, Type: t}
}

func unfit(number []byte, t reflect.Type) error {
	return &json.UnmarshalTypeError{Value: fmt.Sprintf("number %.80s", number), Type: t}
}

func byLibrary(t reflect.Type) decodeFunc {
	return func(p *parser, into unsafe.Pointer) error {
		raw, err := p.raw()
		if err != nil {
			return err
		}
		return json.Unmarshal(raw, reflect.NewAt(t, into).Interface())
	}
}

func byItself(t reflect.Type) decodeFunc {
	return func(p *parser, into unsafe.Pointer) error {
		raw, err := p.raw()
		if err != nil {
			return err
		}
		return reflect.NewAt(t, into).Interface().(json.Unmarshaler).UnmarshalJSON(raw)
	}
}

func boolean(t reflect.Type) decodeFunc {
	return func(p *parser, into unsafe.Pointer) error {
		first := p.peek()
		if !p.word("true") && !p.word("false") {
			return p.other(t)
		}
		*(*bool)(into) = first == 't'
		return nil
	}
}

// Go inlines nothing into a closure whose maker it has inlined.
//
//go:noinline
func text(t reflect.Type) decodeFunc {
	return func(p *parser, into unsafe.Pointer) error {
		if p.peek() != '"' {
			return p.other(t)
		}
		value, err := p.string()
		*(*string)(into) = p.keep(value)
		return err
	}
}

func startsNumber(c byte) bool { return c == '-' || c-'0' < 10 }

func float(t reflect.Type) decodeFunc {
	size := t.Bits()
	return func(p *parser, into unsafe.Pointer) error {
		if !startsNumber(p.peek()) {
			return p.other(t)
		}
		number, _, err := p.number()
		if err != nil {
			return err
		}
		f, err := strconv.ParseFloat(string(number), size)
		switch {
		case err != nil:
			return unfit(number, t)
		case size == 32:
			*(*float32)(into) = float32(f)
		default:
			*(*float64)(into) = f
		}
		return nil
	}
}

func integer(t reflect.Type) decodeFunc {
	size, signed := t.Bits(), reflect.Zero(t).CanInt()
	return func(p *parser, into unsafe.Pointer) (err error) {
		if !startsNumber(p.peek()) {
			return p.other(t)
		}
		n, isSmall := p.smallNatural(size)
		if !isSmall {
			n, err = p.anyInteger(t, signed)
		}
		switch size {
		case 8:
			*(*uint8)(into) = uint8(n)
		case 16:
			*(*uint16)(into) = uint16(n)
		case 32:
			*(*uint32)(into) = uint32(n)
		default:
			*(*uint64)(into) = n
		}
		return err
	}
}

func decodeTime(p *parser, into unsafe.Pointer) error {
	if p.peek() != '"' {
		return p.other(reflect.TypeFor[time.Time]())
	}
	text, err := p.string()
	if err != nil {
		return err
	}
	at := (*time.Time)(into)
	if !p.PreferParseTime {
		if err = at.UnmarshalText(text); err == nil || p.ParseTime == nil {
			return err
		}
	}
	// JSON's own spelling stays right, whatever the layout.
	if *at, err = p.ParseTime(string(text)); err != nil && at.UnmarshalText(text) != nil {
		return fmt.Errorf("the time %.80q: %w", text, err)
	}
	if _, offset := at.Zone(); offset%60 != 0 { // RFC 3339 has no seconds there.
		*at = at.UTC()
	}
	return nil
}

func decodeAny(p *parser, into unsafe.Pointer) (err error) {
	*(*any)(into), err = p.any()
	return err
}

// any reads a value of unknown shape. An integer that a float64 could round stays a json.Number.
func (p *parser) any() (any, error) {
	switch first := p.peek(); {
	case first == '"':
		text, err := p.string()
		return p.keep(text), err
	case first == '[':
		list := []any{}
		err := p.each(']', func() error {
			element, err := p.any()
			list = append(list, element)
			return err
		})
		return list, err
	case first == '{':
		object := map[string]any{}
		return object, p.each('}', func() error {
			key, err := p.key()
			if name := p.keep(key); err == nil {
				object[name], err = p.any()
			}
			return err
		})
	case p.word("null"):
		return nil, nil //nolint:nilnil // that is JSON's null
	case p.word("true"), p.word("false"):
		return first == 't', nil
	}
	number, whole, err := p.number()
	if err != nil {
		return nil, err
	}
	f, err := strconv.ParseFloat(string(number), 64)
	if whole && math.Abs(f) >= 1<<53 {
		return json.Number(number), nil
	}
	if err != nil {
		return nil, unfit(number, reflect.TypeFor[float64]())
	}
	return f, nil
}
