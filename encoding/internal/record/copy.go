package record

import (
	"fmt"
	"reflect"
	"time"

	"github.com/reprise-stream/reprise/encoding/internal/shape"
)

// A copier replaces what a settable value refers to with copies. It is nil for a type
// that refers to nothing that can change.
type copier func(v reflect.Value, depth int)

// Copier returns the function of encoding.NewCopier for a type, or nil.
func Copier(t reflect.Type) func(reflect.Value) {
	copyAll := copiers{}.of(t)
	if copyAll == nil {
		return nil
	}
	return func(v reflect.Value) { copyAll(v, 0) }
}

// copiers holds the plans that are made or being made, since a type can hold itself.
type copiers map[reflect.Type]*copier

func (known copiers) of(t reflect.Type) copier {
	if planned := known[t]; planned != nil {
		return func(v reflect.Value, depth int) { (*planned)(v, depth) }
	}
	switch {
	case pointerFree(t), t.PkgPath() == "net/netip", t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return nil
	case t.Kind() != reflect.String && shape.HookOf(t) != shape.NoHook:
		return throughHook(newHookCodec(t))
	}
	switch t.Kind() {
	case reflect.Struct:
		return known.ofStruct(t)
	case reflect.Array:
		return eachElement(known.of(t.Elem()))
	case reflect.Interface:
		return known.ofInterface()
	case reflect.Pointer:
		// What cannot be encoded is a handle, such as a connection, and no data.
		if _, err := shape.Of(t, false); err != nil {
			return nil
		}
	case reflect.Slice, reflect.Map:
	default:
		return nil
	}
	planned := new(copier)
	known[t] = planned
	*planned = ofReference(t, known.of(t.Elem()))
	return *planned
}

func (known copiers) ofStruct(t reflect.Type) copier {
	type field struct {
		index int
		copy  copier
	}
	var fields []field
	for f := range t.Fields() {
		if f.Tag.Get("reprise") == "-" {
			continue
		}
		if copyField := known.of(f.Type); copyField != nil {
			fields = append(fields, field{f.Index[0], copyField})
		}
	}
	if fields == nil {
		return nil
	}
	return func(v reflect.Value, depth int) {
		for _, f := range fields {
			f.copy(settable(v.Field(f.index)), depth)
		}
	}
}

func eachElement(copyElement copier) copier {
	if copyElement == nil {
		return nil
	}
	return func(v reflect.Value, depth int) {
		for i := range v.Len() {
			copyElement(v.Index(i), depth)
		}
	}
}

func ofReference(t reflect.Type, copyElement copier) copier {
	copyElements := eachElement(copyElement)
	return func(v reflect.Value, depth int) {
		if v.IsNil() {
			return
		}
		if depth++; depth > shape.MaxDepth {
			panic(fmt.Errorf("a %s is cyclic, or nested over %d deep, and cannot be copied for its readers", t, shape.MaxDepth))
		}
		switch t.Kind() {
		case reflect.Slice:
			own := reflect.MakeSlice(t, v.Len(), v.Len())
			reflect.Copy(own, v)
			if copyElements != nil {
				copyElements(own, depth)
			}
			v.Set(own)
		case reflect.Map:
			own := reflect.MakeMapWithSize(t, v.Len())
			for key, value := range v.Seq2() {
				own.SetMapIndex(key, copyOf(value, copyElement, depth))
			}
			v.Set(own)
		default:
			v.Set(copyOf(v.Elem(), copyElement, depth).Addr())
		}
	}
}

func copyOf(v reflect.Value, copyAll copier, depth int) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	if copyAll != nil {
		copyAll(own, depth)
	}
	return own
}

// ofInterface copies only slices and maps, as decoded JSON has them. A pointer in an
// interface is as likely to be an error or a handle, which is known by its address.
func (known copiers) ofInterface() copier {
	return func(v reflect.Value, depth int) {
		if held := v.Elem(); held.Kind() == reflect.Slice || held.Kind() == reflect.Map {
			v.Set(copyOf(held, known.of(held.Type()), depth))
		}
	}
}

// throughHook leaves it to a type that writes itself to say what belongs to it.
func throughHook(h *hookCodec) copier {
	return func(v reflect.Value, _ int) {
		data, err := h.append(nil, addressOf(v))
		if err == nil {
			_, err = h.decode(data, addressOf(v))
		}
		if err != nil {
			panic(err)
		}
	}
}
