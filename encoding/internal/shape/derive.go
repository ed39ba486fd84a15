package shape

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Marshaler is the writing half of the hook that package encoding documents.
type Marshaler interface {
	AppendReprise(dst []byte) ([]byte, error)
}

// An Unmarshaler is the reading half.
type Unmarshaler interface {
	UnmarshalReprise(src []byte) error
}

// Hook names the methods with which a type writes and reads itself.
type Hook uint8

// The hooks, in rising order of preference.
const (
	NoHook Hook = iota
	BinaryMarshalerHook
	BinaryAppenderHook
	OwnHook
)

// HookOf returns the hook that t or *t has.
func HookOf(t reflect.Type) Hook {
	switch {
	case declares[Marshaler](t) && declares[Unmarshaler](t):
		return OwnHook
	case !declares[encoding.BinaryUnmarshaler](t):
		return NoHook
	case declares[encoding.BinaryAppender](t):
		return BinaryAppenderHook
	case declares[encoding.BinaryMarshaler](t):
		return BinaryMarshalerHook
	}
	return NoHook
}

// declares reports whether *t implements I other than by embedding. A promoted
// method would write the embedded field and lose its siblings.
func declares[I any](t reflect.Type) bool {
	hook := reflect.TypeFor[I]()
	if !reflect.PointerTo(t).Implements(hook) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(hook) || reflect.PointerTo(f.Type).Implements(hook)) {
				return false
			}
		}
	}
	return true
}

// Of derives the shape of a Go type. For a key it refuses the types whose
// bytes would not be equal exactly when their values are.
func Of(t reflect.Type, key bool) (*Shape, error) {
	d := deriver{key: key, known: map[reflect.Type]*Shape{}}
	s, err := d.derive(t)
	if err != nil {
		return nil, err
	}
	return s, measure(d.all)
}

type deriver struct {
	key   bool
	known map[reflect.Type]*Shape
	all   []*Shape
}

func (d *deriver) add(s *Shape) *Shape {
	d.all = append(d.all, s)
	return s
}

func (d *deriver) derive(t reflect.Type) (*Shape, error) {
	if s := d.known[t]; s != nil {
		return s, nil
	}
	kind, err := kindOf(t)
	if err != nil {
		return nil, err
	}
	if d.key && (kind == Slice || kind == Map || kind == Pointer) {
		return nil, fmt.Errorf("%s cannot be part of a key, because == does not compare its contents", t)
	}
	s := d.add(&Shape{Kind: kind, Go: t})
	d.known[t] = s
	switch kind {
	case Struct:
		err = d.deriveFields(s)
	case Pointer:
		s.Elem, err = d.derive(t.Elem())
	case Array, Slice, Map:
		err = d.deriveElements(s)
	}
	return s, err
}

func (d *deriver) deriveElements(s *Shape) (err error) {
	if s.Kind == Array {
		s.Len = s.Go.Len()
	}
	if s.Kind == Map {
		if s.Key, err = d.derive(s.Go.Key()); err != nil {
			return Within(KeySegment, err)
		}
	}
	s.Elem, err = d.derive(s.Go.Elem())
	return Within(ElemSegment, err)
}

func (d *deriver) deriveFields(s *Shape) error {
	for f := range s.Go.Fields() {
		if err := d.deriveField(s, f); err != nil {
			return Within(f.Name, err)
		}
	}
	return nil
}

func (d *deriver) deriveField(s *Shape, f reflect.StructField) error {
	tag := f.Tag.Get("reprise")
	if tag == "-" && d.key {
		return errors.New("a key cannot skip a field, because different keys would share their state")
	}
	if tag == "-" || f.Name == "_" {
		return nil
	}
	name, option, _ := strings.Cut(tag, ",")
	if name == "" {
		name = f.Name
	}
	switch {
	case option != "" && option != "omitzero":
		return fmt.Errorf("tag %q has an unknown option; the only one is omitzero", tag)
	case nameLength(name) != len(name):
		return fmt.Errorf("stored name %q may hold only letters, digits, _ and -", name)
	case slices.ContainsFunc(s.Fields, func(other Field) bool { return other.Name == name }):
		return fmt.Errorf("another field is already stored as %q", name)
	}
	field, err := d.derive(f.Type)
	if err != nil {
		return err
	}
	// Keys are written whole, so that -0 and 0 need no second look.
	if option == "omitzero" && !d.key {
		field = d.add(&Shape{Kind: Optional, Elem: field, Go: f.Type})
	}
	s.Fields = append(s.Fields, Field{Name: name, Shape: field, Offset: f.Offset})
	return nil
}

// IsTime reports whether t is time.Time, or a type defined as one.
func IsTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

func kindOf(t reflect.Type) (Kind, error) {
	switch {
	case declares[Marshaler](t) != declares[Unmarshaler](t):
		return 0, fmt.Errorf("%s needs both AppendReprise and UnmarshalReprise, and has only one", t)
	case t == reflect.TypeFor[time.Time]():
		return Time, nil
	case t == reflect.TypeFor[time.Duration]():
		return Duration, nil
	case t == reflect.TypeFor[time.Location]():
		return 0, errors.New("time.Location cannot be encoded; store its name")
	case t.PkgPath() == "sync":
		// A lock that was held while it was written would be read back locked.
		return 0, fmt.Errorf(`%s cannot be encoded; skip the field with the tag reprise:"-"`, t)
	case t.PkgPath() == "unique":
		// A decoded handle would be equal to no other.
		return 0, fmt.Errorf("%s cannot be encoded; store its value", t)
	case HookOf(t) != NoHook:
		return Custom, nil
	case IsTime(t):
		return Time, nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return Bool, nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return sized(Int8, t), nil
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return sized(Uint8, t), nil
	case reflect.Float32, reflect.Float64:
		return sized(Float32, t), nil
	case reflect.Complex64, reflect.Complex128:
		return sized(Complex64, t), nil
	case reflect.String:
		return String, nil
	case reflect.Array:
		return Array, nil
	case reflect.Slice:
		return Slice, nil
	case reflect.Map:
		return Map, nil
	case reflect.Pointer:
		return Pointer, nil
	case reflect.Struct:
		return Struct, nil
	}
	return 0, fmt.Errorf(`%s cannot be encoded; use a concrete type, or skip the field with the tag reprise:"-"`, t)
}

// sized returns the first kind from narrowest on that is as wide as t.
func sized(narrowest Kind, t reflect.Type) Kind {
	kind := narrowest
	for leaves[kind].min < int(t.Size()) {
		kind++
	}
	return kind
}
