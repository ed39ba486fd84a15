package encoding

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/reprise-stream/reprise/encoding/internal/record"
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/internal/shape"
)

// A Codec writes and reads values of type T. It never changes, so goroutines
// may share it.
//
// T may be built from booleans, numbers, strings, [View], time.Time, arrays,
// slices, maps, pointers, structs and types that are a [Marshaler]. Unexported
// fields are included, and nil stays distinct from empty. A time keeps its
// instant and its offset, but not the name of its zone. A value always gives
// the same bytes, whatever order its maps iterate in.
//
// Struct tags adjust a field:
//
//	Cache *index `reprise:"-"`         // not stored
//	Total int64  `reprise:"Sum"`       // stored under its former name
//	Bid   Bid    `reprise:",omitzero"` // one byte if it is the zero value
//
// For a record that is one of several structs, hold each by value with
// omitzero. That decodes without allocating, which a pointer to a struct that
// holds strings does not.
type Codec[T any] struct {
	program *record.Program
	// plain repeats Program.Plain, which is not inlined into code for a user's type.
	plain, refers, hasText bool
	// loose says that T is a key with values that Canonical has to look at.
	loose  bool
	schema Schema
}

// NewCodec plans the codec for T, which is slow enough to be done only once. If
// part of T cannot be encoded, the error names the field.
func NewCodec[T any]() (*Codec[T], error) { return newCodec[T](false) }

// NewKeyCodec plans a codec whose bytes are equal exactly when the values are,
// so that they can be hashed and compared in their place. It writes -0 as 0,
// all NaNs alike and times in UTC. It refuses pointers, slices, maps and skipped
// fields, and trusts a [Marshaler] to write equal values alike.
func NewKeyCodec[T any]() (*Codec[T], error) { return newCodec[T](true) }

// LazyCodec returns a function that plans the codec when it is first called. It is for the
// engine's own types, so a type that cannot be encoded is a bug, and panics.
func LazyCodec[T any]() func() *Codec[T] {
	return sync.OnceValue(func() *Codec[T] {
		codec, err := NewCodec[T]()
		if err != nil {
			panic(err)
		}
		return codec
	})
}

func newCodec[T any](key bool) (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	s, err := shape.Of(t, key)
	if err != nil {
		return nil, fmt.Errorf("encoding: type %s: %w", t, err)
	}
	program, err := record.Compile(s, reflect.TypeFor[View](), key)
	if err != nil {
		return nil, fmt.Errorf("encoding: %w", err)
	}
	return &Codec[T]{
		program: program, plain: program.Plain() || t.Size() == 0 && s.Min == 0,
		refers: program.Refers(), hasText: program.HasText(), loose: key && program.Loose(), schema: Schema(s.String()),
	}, nil
}

// Schema describes the bytes that the codec writes.
func (c *Codec[T]) Schema() Schema { return c.schema }

// Plain reports that a value's memory is its encoding.
func (c *Codec[T]) Plain() bool { return c.plain }

// PlainBytes returns the size of a Plain value, or else 0.
func (c *Codec[T]) PlainBytes() int {
	if !c.plain {
		return 0
	}
	return record.Size[T]()
}

// PutPlain writes a Plain value over the start of dst.
func (c *Codec[T]) PutPlain(dst []byte, v *T) { *record.Overlay[T](dst) = *v }

// Append appends *v to dst. It keeps neither, and v may stay on the stack.
//
// It panics with an [*AppendError] if a [Marshaler] fails, or if the value is
// cyclic or nested in more than 10,000 pointers, slices and maps.
func (c *Codec[T]) Append(dst []byte, v *T) []byte {
	if c.plain {
		if n, size := len(dst), len(record.Memory(v)); size > 0 && size <= cap(dst)-n {
			*record.Overlay[T](dst[n : n+size]) = *v
			return dst[:n+size]
		}
		return append(dst, record.Memory(v)...)
	}
	dst, err := record.Append(c.program, dst, v)
	if err != nil {
		panic(&AppendError{Type: reflect.TypeFor[T]().String(), Err: err})
	}
	return dst
}

// Encode is Append for bytes that are needed only briefly. It lends the memory of *v itself
// if that is its encoding, and else that of *room.
func (c *Codec[T]) Encode(room *[]byte, v *T) []byte {
	if c.plain {
		return record.Memory(v)
	}
	*room = c.Append((*room)[:0], v)
	return *room
}

// Canonical gives a key the form that it has once decoded, with times in UTC and -0 as 0.
// It reports whether == then compares it with other such keys as their bytes do, which is
// not so if it holds a NaN, or a [Marshaler] with pointers. It is for a [NewKeyCodec].
func (c *Codec[T]) Canonical(key *T) (byEquality bool) {
	return !c.loose || record.Canonical(c.program, key)
}

// Decode reads one value from the start of src, and returns what follows it.
// It overwrites all of *v, with the zero value after an error, and leaves alone
// whatever *v pointed at before.
//
// Views borrow src. All else stays valid for ever, and comes from slab where it
// can. With a nil slab each string is an allocation of its own.
func (c *Codec[T]) Decode(src []byte, v *T, slab *Slab) (rest []byte, err error) {
	return c.decode(src, v, slab, true)
}

// DecodeCopy is Decode for a value that outlives src: it copies Views too.
func (c *Codec[T]) DecodeCopy(src []byte, v *T, slab *Slab) (rest []byte, err error) {
	return c.decode(src, v, slab, false)
}

// DecodeAll is Decode for a batch, in which each value must fill its bytes.
func (c *Codec[T]) DecodeAll(src [][]byte, into []T, slab *Slab) error {
	into = into[:len(src)]
	whole := 0
	for ; c.plain && whole < len(into) && len(src[whole]) > 0 && len(src[whole]) == len(record.Memory(&into[whole])); whole++ {
		into[whole] = *record.Overlay[T](src[whole])
	}
	if err := record.DecodeAll(c.program, src[whole:], into[whole:], (*record.Slab)(slab)); err != nil {
		return decodeError[T](err)
	}
	return nil
}

// Refers reports that a value has slices or pointers, so that Fetch can be of use.
func (c *Codec[T]) Refers() bool { return c.refers }

// Fetch lists the memory that those lead to.
func (c *Codec[T]) Fetch(list *fetch.List, v *T) { record.Fetch(c.program, list, v) }

// HasText reports that a value has strings, so that FetchText can be of use.
func (c *Codec[T]) HasText() bool { return c.hasText }

// FetchText lists the strings of values that are about to be appended. The processor then waits
// for them together, and not for each in turn.
func (c *Codec[T]) FetchText(list *fetch.List, values []T) { record.FetchText(c.program, list, values) }

func (c *Codec[T]) decode(src []byte, v *T, slab *Slab, borrow bool) (rest []byte, err error) {
	if into := record.Memory(v); c.plain && len(src) >= len(into) {
		copy(into, src[:len(into)])
		return src[len(into):], nil
	}
	if rest, err = record.Decode(c.program, src, v, (*record.Slab)(slab), borrow); err != nil {
		return nil, decodeError[T](err)
	}
	return rest, nil
}

// Whole checks the outcome of decoding a value that should fill its bytes.
func Whole(rest []byte, err error) error {
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes are left over", len(rest))
	}
	return err
}

func decodeError[T any](err error) error {
	return fmt.Errorf("encoding: decode %s: %w", reflect.TypeFor[T](), err)
}

// A Slab supplies the memory for decoded strings, and for slices and pointers
// whose contents hold no pointers, at one heap allocation for every 32 KiB.
// A value that is kept also keeps its 32 KiB alive.
//
// The zero Slab is ready for use, by one goroutine at a time. Do not copy one.
type Slab record.Slab

// A Marshaler writes itself, in place of the layout derived from its fields. Its
// pointer type must be an [Unmarshaler]. A type without these two methods may
// use AppendBinary or MarshalBinary, with UnmarshalBinary, to the same effect.
//
// The methods run on a shallow copy of the value, and not at all for the zero
// value. A struct that embeds a type with such methods is written field by field,
// even if it declares its own, since reflection cannot tell the two apart.
type Marshaler interface {
	// AppendReprise appends the value to dst, in the same way every time.
	AppendReprise(dst []byte) ([]byte, error)
}

// An Unmarshaler reads what its [Marshaler] wrote, in any version of the program.
type Unmarshaler interface {
	// UnmarshalReprise sets the receiver, which is zero, from all of src. It
	// must keep neither src nor the receiver's address.
	UnmarshalReprise(src []byte) error
}

// An AppendError is what [Codec.Append] panics with.
type AppendError struct {
	// Type is the Go type of the whole value.
	Type string
	// Err names the field and the cause.
	Err error
}

func (e *AppendError) Error() string { return "encoding: encode " + e.Type + ": " + e.Err.Error() }

func (e *AppendError) Unwrap() error { return e.Err }
