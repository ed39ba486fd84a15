package expr

import "github.com/reprise-stream/reprise/streamsql/internal/row"

// An Encoder makes rows of some columns.
type Encoder []encoderPart

// An encoderPart is the values of one column, or else a stretch of the input's rows.
type encoderPart struct {
	values       *Vector
	rows         *row.Batch
	starts, ends *row.Offsets
}

// Encoder returns that of some columns.
func (m *Machine) Encoder(columns []*Column) (e Encoder) {
	for _, column := range columns {
		s := m.slots[column]
		if s.part == nil {
			e = append(e, encoderPart{values: m.Vector(column)})
			continue
		}
		m.cut(s)
		starts, ends := s.part.bounds[s.place], s.part.bounds[s.place+1]
		if last := len(e) - 1; last >= 0 && e[last].ends == starts {
			e[last].ends = ends
		} else {
			e = append(e, encoderPart{rows: &s.part.rows, starts: starts, ends: ends})
		}
	}
	return e
}

func (p *encoderPart) stretch(lane Lane) string { return p.rows[lane][p.starts[lane]:p.ends[lane]] }

// Append appends the row of a lane.
func (e Encoder) Append(dst []byte, lane Lane) []byte {
	for i := range e {
		switch p := &e[i]; {
		case p.values == nil:
			dst = append(dst, p.stretch(lane)...)
		case p.values.Ints != nil && !p.values.Null[lane]:
			dst = row.AppendInt(dst, p.values.Ints[lane])
		default:
			dst = p.values.Encode(dst, lane)
		}
	}
	return dst
}

// Row returns the row of a lane, which stays valid for ever.
func (e Encoder) Row(arena *row.Arena, lane Lane) string {
	if len(e) == 1 && e[0].values == nil {
		return e[0].stretch(lane)
	}
	return arena.Adopt(e.Append(arena.Room(), lane))
}
