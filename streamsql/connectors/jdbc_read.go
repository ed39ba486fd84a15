package connectors

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/connector/postgres"
	"github.com/reprise-stream/reprise/connector/postgres/cdc"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/session"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// scanning returns the Read of a PostgreSQL table that is read once.
func scanning(t *session.Table, connection, table string, options []cdc.Option) func() steps.Rows {
	columns, order := keyFirst(t)
	source := func() stream.Source[postgres.Cells] { return cdc.Scan(connection, table, columns, options...) }
	return reading(t, source, func() decoder[postgres.Cells] { return cellDecoder(t.Physical, order) },
		func(cells *postgres.Cells) string { return describeCells(columns, cells) })
}

// describeCells shows them as text, since they may be no values of their columns' types.
func describeCells(columns []string, cells *postgres.Cells) string {
	parts := make([]string, len(columns))
	for i, cell := range cells.Values {
		parts[i] = columns[i] + ":NULL"
		if cell.OK {
			parts[i] = columns[i] + ":" + strconv.Quote(cell.Value)
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// cellDecoder reads cells that are in the order of some places.
func cellDecoder(fields []types.Field, order []int) decoder[postgres.Cells] {
	var p cellParser
	cellOf := make([]int, len(fields))
	for place := range fields {
		cellOf[place] = slices.Index(order, place)
	}
	return func(dst []byte, cells *postgres.Cells) (_ []byte, deletes bool, err error) {
		for place := range fields {
			if dst, err = p.parse(dst, fields[place].Type, cells.Values[cellOf[place]]); err != nil {
				return dst, false, fmt.Errorf("column %s: %w", fields[place].Name, err)
			}
		}
		return dst, cells.Deleted, nil
	}
}

// A cellParser holds the scratch space for reading values as PostgreSQL writes them.
type cellParser struct {
	bytes    []byte
	elements []stream.Maybe[string]
}

func (p *cellParser) parse(dst []byte, t types.Type, cell stream.Maybe[string]) (_ []byte, err error) {
	if !cell.OK {
		return append(dst, row.Null...), nil
	}
	switch t.Kind {
	case types.Bytes:
		p.bytes, err = cdc.AppendBytes(p.bytes[:0], cell.Value)
		return row.AppendText(dst, row.Borrow(p.bytes)), err
	case types.Date, types.Timestamp:
		return row.Parse(dst, t, strings.TrimSuffix(cell.Value, "+00")) // The session's zone is UTC.
	case types.Array:
		p.elements, err = cdc.AppendElements(p.elements[:0], cell.Value)
		dst = append(dst, row.Open)
		for i := 0; i < len(p.elements) && err == nil; i++ {
			dst, err = p.parse(dst, t.Fields[0].Type, p.elements[i])
		}
		return append(dst, row.Close), err
	}
	return row.Parse(dst, t, cell.Value)
}
