package goval

import (
	"fmt"
	"unsafe"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// Records has the address of a Go value for each lane. All are of one type.
type Records [expr.Lanes]unsafe.Pointer

// Point gives the first lanes the records that are selected.
func Point[T any](r *Records, records []T, selection []operator.Selected) {
	for k := range selection {
		r[expr.Lane(k)] = unsafe.Pointer(&records[selection[k].Index])
	}
}

// Follow is Point for a T that is itself a pointer to the record. That may be nil, and such a lane must not be loaded.
func Follow[T any](r *Records, pointers []T, selection []operator.Selected) (anyNil bool) {
	least := ^uintptr(0)
	for k := range selection {
		record := *(*unsafe.Pointer)(unsafe.Pointer(&pointers[selection[k].Index]))
		r[expr.Lane(k)], least = record, min(least, uintptr(record))
	}
	return least == 0
}

// Spread gives some lanes the first records, in order.
func Spread[T any](r *Records, records *[expr.Lanes]T, lanes []expr.Lane) {
	for k, lane := range lanes {
		r[lane] = unsafe.Pointer(&records[expr.Lane(k)])
	}
}

// IsNil reports that a lane has no record.
func (r *Records) IsNil(lane expr.Lane) bool { return r[lane] == nil }

// NewRecords returns a T for each lane.
func NewRecords[T any]() (*Records, *[expr.Lanes]T) {
	r, records := new(Records), new([expr.Lanes]T)
	for lane := range records {
		r[lane] = unsafe.Pointer(&records[lane])
	}
	return r, records
}

func at[T any](r *Records, lane expr.Lane, offset uintptr) *T {
	return (*T)(unsafe.Add(r[lane], offset))
}

// A column copies a field of many records to a vector and back. It is given only lanes that are not NULL
// to store, and neither can fail. What makes such a loop is not inlined, for the reason given at expr.form.
type column struct {
	load, store func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane)
}

// Elements returns the values of a vector if they are of type T, and else nil.
func Elements[T any](v *expr.Vector) *[expr.Lanes]T {
	if values, ok := any(v.Ints).(*[expr.Lanes]T); ok {
		return values
	}
	values, _ := any(v.Texts).(*[expr.Lanes]T)
	return values
}

// A Copy fills in a string, or a few integers side by side, from those of other records.
type Copy struct {
	// To is the first of its fields.
	To    Field
	from  uintptr
	words uintptr
}

// NewCopy reports false for fields that differ in kind, or need converting.
func NewCopy(to, from Field) (_ Copy, ok bool) {
	c := Copy{To: to, from: from.Offset}
	if to.Type.Kind != types.String {
		c.words = 1
	}
	return c, to.column != nil && from.column != nil && !to.Nullable && !from.Nullable && to.Type.Kind == from.Type.Kind
}

// Extend takes on the work of a Copy of the integer that comes next, in both records.
func (c *Copy) Extend(next Copy) (ok bool) {
	const mostWords = 3
	ok = c.words > 0 && c.words < mostWords && next.words == 1 && next.from == c.from+8*c.words && next.To.Offset == c.To.Offset+8*c.words
	if ok {
		c.words++
	}
	return ok
}

// Run copies in some lanes.
func (c *Copy) Run(into, records *Records, lanes []expr.Lane) {
	switch c.words {
	case 0:
		copyField[string](into, c.To.Offset, records, c.from, lanes)
	case 1:
		copyField[int64](into, c.To.Offset, records, c.from, lanes)
	case 2:
		copyField[struct{ a, b int64 }](into, c.To.Offset, records, c.from, lanes)
	default:
		copyField[struct{ a, b, c int64 }](into, c.To.Offset, records, c.from, lanes)
	}
}

//go:noinline
func copyField[T any](into *Records, to uintptr, records *Records, from uintptr, lanes []expr.Lane) {
	for _, lane := range lanes {
		*(*T)(unsafe.Add(into[lane], to)) = *(*T)(unsafe.Add(records[lane], from))
	}
}

// NullError says that the field cannot hold NULL.
func (f Field) NullError() error { return f.within(errNull) }

//go:noinline
func wordColumn() *column {
	return &column{
		load: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			values := v.Ints
			for _, lane := range lanes {
				values[lane] = *at[int64](r, lane, offset)
			}
		},
		store: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			values := v.Ints
			for _, lane := range lanes {
				*at[int64](r, lane, offset) = values[lane]
			}
		},
	}
}

//go:noinline
func textColumn() *column {
	return &column{
		load: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			values := v.Texts
			for _, lane := range lanes {
				values[lane] = *at[string](r, lane, offset)
			}
		},
		store: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			values := v.Texts
			for _, lane := range lanes {
				*at[string](r, lane, offset) = values[lane]
			}
		},
	}
}

//go:noinline
func optionalColumn(value *column, flag uintptr) *column {
	if value == nil {
		return nil
	}
	return &column{
		load: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			value.load(r, offset, v, lanes)
			for _, lane := range lanes {
				v.Null[lane] = v.Null[lane] || !*at[bool](r, lane, offset+flag)
			}
		},
		store: func(r *Records, offset uintptr, v *expr.Vector, lanes []expr.Lane) {
			value.store(r, offset, v, lanes)
			for _, lane := range lanes {
				*at[bool](r, lane, offset+flag) = true
			}
		},
	}
}

// Loader returns the loop that sets a vector to a field of records.
//
//go:noinline
func (f Field) Loader(m *expr.Machine, r *Records, v *expr.Vector) func([]expr.Lane) {
	if f.column != nil {
		return func(lanes []expr.Lane) {
			v.Null = [expr.Lanes]bool{}
			f.column.load(r, f.Offset, v, lanes)
		}
	}
	var encoded []byte
	return func(lanes []expr.Lane) {
		for _, lane := range lanes {
			var err error
			encoded, err = f.Encode(encoded[:0], unsafe.Pointer(at[byte](r, lane, f.Offset)))
			switch {
			case err != nil:
				v.Null[lane] = true
				m.Fail(lane, f.within(err))
			case v.Texts != nil:
				v.Set(lane, m.Arena.Keep(encoded))
			default:
				v.Set(lane, row.Borrow(encoded))
			}
		}
	}
}

// Storer returns the loop that fills in a field of zero records from a vector.
//
//go:noinline
func (f Field) Storer(m *expr.Machine, r *Records, v *expr.Vector) func([]expr.Lane) {
	room := new(expr.Selection)
	return func(lanes []expr.Lane) {
		known := room.Known(v, lanes)
		for i := 0; i < len(lanes) && len(known) < len(lanes) && !f.Nullable; i++ {
			if v.Null[lanes[i]] {
				m.Fail(lanes[i], f.NullError())
			}
		}
		if f.column != nil {
			f.column.store(r, f.Offset, v, known)
			return
		}
		for _, lane := range known {
			if err := f.decode(m.Arena.Adopt(v.Encode(m.Arena.Room(), lane)), unsafe.Pointer(at[byte](r, lane, f.Offset))); err != nil {
				m.Fail(lane, f.within(err))
			}
		}
	}
}

func (f Field) within(err error) error {
	if f.Name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}
