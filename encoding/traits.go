package encoding

import (
	"reflect"
	"time"

	"github.com/reprise-stream/reprise/encoding/internal/shape"
)

// Traits say what the values of a type can hold. From them the engine decides, when a
// task starts, which values it must copy.
type Traits struct {
	// References are slices, maps, pointers and the like, which assignment does not copy.
	References bool
	// Views borrow their bytes.
	Views bool
	// Text is strings, Views and slices of bytes, any of which keeps a whole [Slab] alive.
	Text bool
	// Lossy parts do not come back from their encoding as they were: times and skipped fields.
	Lossy bool
	// Custom parts encode themselves, which can fail.
	Custom bool
}

// TraitsOf looks at T and at all the types that it is built of.
func TraitsOf[T any]() (traits Traits) {
	traits.add(reflect.TypeFor[T](), map[reflect.Type]bool{})
	return traits
}

// Verbatim reports that assigning a value does just what encoding and decoding it would.
func (t Traits) Verbatim() bool { return t == Traits{} }

func (t *Traits) add(of reflect.Type, seen map[reflect.Type]bool) {
	if seen[of] {
		return
	}
	seen[of] = true
	if of.Kind() == reflect.Struct && of.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		t.Lossy = true // Its pointer is no part of its value.
		return
	}
	t.Custom = t.Custom || shape.HookOf(of) != shape.NoHook
	switch of.Kind() {
	case reflect.String:
		t.Text, t.Views = true, t.Views || of == reflect.TypeFor[View]()
	case reflect.Struct:
		for field := range of.Fields() {
			t.Lossy = t.Lossy || field.Tag.Get("reprise") == "-"
			t.add(field.Type, seen)
		}
	case reflect.Array:
		t.add(of.Elem(), seen)
	case reflect.Slice, reflect.Pointer:
		t.References, t.Text = true, t.Text || of.Elem().Kind() == reflect.Uint8
		t.add(of.Elem(), seen)
	case reflect.Map:
		t.References = true
		t.add(of.Key(), seen)
		t.add(of.Elem(), seen)
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		t.References, t.Text = true, true
	}
}
