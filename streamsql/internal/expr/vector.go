package expr

import (
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A Lane is a row of a batch. It can be no larger than Lanes, so no access needs a check of bounds.
type Lane = uint8

// Lanes is the most rows that a Machine takes at once.
const Lanes = len(row.Batch{})

// A Vector has one value for each lane, in the one array that suits its type. What a lane
// holds counts only while it is selected and not NULL.
type Vector struct {
	types.Type
	Null     [Lanes]bool
	Ints     *[Lanes]int64
	Floats   *[Lanes]float64
	Decimals *[Lanes]decimal.Int
	// Texts also has the parts of nested values, encoded. They stay valid for ever.
	Texts *[Lanes]string
}

// NewVector returns one without NULLs.
func NewVector(t types.Type) *Vector {
	v := &Vector{Type: t}
	switch {
	case t.IsInt64():
		v.Ints = new([Lanes]int64)
	case t.Kind == types.Double:
		v.Floats = new([Lanes]float64)
	case t.Kind == types.Decimal:
		v.Decimals = new([Lanes]decimal.Int)
	default:
		v.Texts = new([Lanes]string)
	}
	return v
}

// MayHaveNulls looks at all lanes, which is quicker than looking at those that are selected.
func (v *Vector) MayHaveNulls() bool { return v.Null != [Lanes]bool{} }

type element interface {
	int64 | float64 | decimal.Int | string
}

// elements is called when a kernel is opened, and not for each batch.
func elements[T element](v *Vector) (values *[Lanes]T) {
	switch into := any(&values).(type) {
	case **[Lanes]int64:
		*into = v.Ints
	case **[Lanes]float64:
		*into = v.Floats
	case **[Lanes]decimal.Int:
		*into = v.Decimals
	case **[Lanes]string:
		*into = v.Texts
	}
	return values
}

// Set decodes a value, whose memory the vector may then refer to.
func (v *Vector) Set(lane Lane, value string) {
	v.Null[lane] = value == row.Null
	switch {
	case v.Null[lane]:
	case v.Ints != nil:
		v.Ints[lane] = row.Int(value)
	case v.Floats != nil:
		v.Floats[lane] = row.Float(value)
	case v.Decimals != nil:
		v.Decimals[lane] = row.Decimal(value)
	case v.IsNested():
		v.Texts[lane] = row.Parts(value)
	default:
		v.Texts[lane] = row.Text(value)
	}
}

// Encode appends a lane's value.
func (v *Vector) Encode(dst []byte, lane Lane) []byte {
	switch {
	case v.Null[lane]:
		return append(dst, row.Null...)
	case v.Ints != nil:
		return row.AppendInt(dst, v.Ints[lane])
	case v.Floats != nil:
		return row.AppendFloat(dst, v.Floats[lane])
	case v.Decimals != nil:
		return row.AppendDecimal(dst, v.Decimals[lane])
	case v.IsNested():
		return append(append(append(dst, row.Open), v.Texts[lane]...), row.Close)
	}
	return row.AppendText(dst, v.Texts[lane])
}

// take copies some lanes of a vector of the same type.
func (v *Vector) take(from *Vector, lanes []Lane) {
	copyLanes(&v.Null, &from.Null, lanes)
	copyLanes(v.Ints, from.Ints, lanes)
	copyLanes(v.Floats, from.Floats, lanes)
	copyLanes(v.Decimals, from.Decimals, lanes)
	copyLanes(v.Texts, from.Texts, lanes)
}

func copyLanes[T any](to, from *[Lanes]T, lanes []Lane) {
	if to != nil {
		for _, lane := range lanes {
			to[lane] = from[lane]
		}
	}
}

// FetchTexts has the processor wait for the texts of some lanes together, and not for each in turn.
func (v *Vector) FetchTexts(lanes []Lane) {
	var memory fetch.List
	for _, lane := range lanes {
		memory.AddEnd(v.Texts[lane])
	}
	memory.Fetch()
}

// IsTrue is for a BOOLEAN.
func (v *Vector) IsTrue(lane Lane) bool { return !v.Null[lane] && v.Ints[lane] != 0 }

// A Selection is room for some lanes. The loops that fill it do not branch on the values, which
// a processor would often guess wrongly. They may read the lanes that they overwrite.
type Selection [Lanes]Lane

// Where returns the lanes in which a BOOLEAN is a value, 0 or 1.
func (s *Selection) Where(v *Vector, value int64, lanes []Lane) []Lane {
	n := 0
	for _, lane := range lanes {
		s[Lane(n)] = lane
		n += int((v.Ints[lane] ^ value ^ 1) &^ truth(v.Null[lane]) & 1)
	}
	return s[:n]
}

// unless returns the other lanes.
func (s *Selection) unless(v *Vector, value int64, lanes []Lane) []Lane {
	n := 0
	for _, lane := range lanes {
		s[Lane(n)] = lane
		n += int((v.Ints[lane] ^ value | truth(v.Null[lane])) & 1)
	}
	return s[:n]
}

// Known returns the lanes in which a vector is not NULL.
func (s *Selection) Known(v *Vector, lanes []Lane) []Lane {
	if !v.MayHaveNulls() {
		return lanes
	}
	n := 0
	for _, lane := range lanes {
		s[Lane(n)] = lane
		n += int(1 - truth(v.Null[lane]))
	}
	return s[:n]
}

func truth(b bool) (n int64) {
	if b {
		n = 1
	}
	return n
}
