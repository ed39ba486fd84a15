package record

import (
	"reflect"
	"unsafe"

	"github.com/reprise-stream/reprise/internal/fetch"
)

// This file holds all of the package's use of unsafe.

// An address points at a value of the type that a Program was compiled for. The
// value may be on a stack, so an address must never be stored on the heap or
// reach a user's code; maps and hooks work on copies.
type address struct{ p unsafe.Pointer }

// Append appends *v, which must be of the program's type, to dst.
func Append[T any](p *Program, dst []byte, v *T) ([]byte, error) {
	if p.size < 0 {
		// Never runs. It tells the compiler that what *v points at may reach
		// the heap, as it does in those copies, although v itself does not.
		escaped(*v)
	}
	return p.append(dst, hide(unsafe.Pointer(v)), 0)
}

// Fetch is that of encoding.Codec. *v must be on the heap.
func Fetch[T any](p *Program, list *fetch.List, v *T) { p.fetch(list, heapAddress(v)) }

// FetchText is that of encoding.Codec.
func FetchText[T any](p *Program, list *fetch.List, values []T) {
	p.fetchText(list, hide(unsafe.Pointer(unsafe.SliceData(values))), len(values), false)
}

// Canonical is that of encoding.Codec.
func Canonical[T any](p *Program, v *T) bool { return p.canonical(hide(unsafe.Pointer(v))) }

// Plain reports that a value's memory is its encoding.
func (p *Program) Plain() bool { return p.plain }

// Overlay sees bytes as a value of a Plain type, to be copied with no loop and no call.
func Overlay[T any](data []byte) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(data[:unsafe.Sizeof(*new(T))])))
}

// Size returns that of a T in memory.
func Size[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Memory returns the bytes of *v, to be used only if its type is Plain.
func Memory[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

//go:noinline
func escaped[T any](v T) *T { return &v }

// Decode reads *v, which must be of the program's type, from the start of src.
// Views are copied unless borrow is set.
func Decode[T any](p *Program, src []byte, v *T, slab *Slab, borrow bool) ([]byte, error) {
	var zero T
	*v = zero
	d := decoder{slab: slab, borrow: borrow, unclaimed: len(src)}
	rest, err := d.decode(p, src, hide(unsafe.Pointer(v)))
	if err != nil {
		*v = zero
	}
	return rest, err
}

// DecodeAll reads each value from all of its bytes. Views borrow those.
func DecodeAll[T any](p *Program, src [][]byte, into []T, slab *Slab) error {
	clear(into)
	return p.decodeAll(src, heapAddress(unsafe.SliceData(into[:len(src)])), slab)
}

// hide keeps escape analysis from following p. The stack cannot move between
// the two statements, because there is no call.
//
//go:nosplit
//go:nocheckptr
func hide(p unsafe.Pointer) address {
	bits := uintptr(p)
	return address{*(*unsafe.Pointer)(unsafe.Pointer(&bits))}
}

func (a address) plus(offset uintptr) address { return address{unsafe.Add(a.p, offset)} }

func (a address) index(i, size int) address { return address{unsafe.Add(a.p, i*size)} }

func (a address) isNil() bool { return a.p == nil }

func (a address) bytes(n int) []byte { return unsafe.Slice((*byte)(a.p), n) }

// as sees the memory as a T. A pointer or a map is seen as an address.
func as[T any](a address) *T { return (*T)(a.p) }

// value sees the memory as a settable t, even in an unexported field.
func (a address) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, a.p).Elem() }

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	first    address
	len, cap int
}

// A cell is a value on the heap that can be reached in both ways.
type cell struct {
	address address
	value   reflect.Value
}

func newCell(t reflect.Type) cell {
	pointer := reflect.New(t)
	return cell{address{pointer.UnsafePointer()}, pointer.Elem()}
}

// addressOfReference returns what a map or a slice points to.
func addressOfReference(v reflect.Value) address { return address{v.UnsafePointer()} }

func addressOfBytes(b []byte) address { return address{unsafe.Pointer(unsafe.SliceData(b))} }

// misalignment returns how many bytes of b precede a multiple of align.
func misalignment(b []byte, align int) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) & uintptr(align-1))
}

// stringOf returns a string that shares b's memory.
func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// heapAddress makes *v escape.
func heapAddress[T any](v *T) address { return address{unsafe.Pointer(v)} }
