// Package format reads and writes rows as JSON and CSV.
package format

import (
	"fmt"

	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A Format makes one task's functions for the rows of some fields.
type Format interface {
	// Decoder's function appends the row that data holds to dst.
	Decoder(fields []types.Field) func(dst []byte, data string) ([]byte, error)
	// Encoder's function appends a row, without a line's end.
	Encoder(fields []types.Field) func(dst []byte, row string) []byte
	// Check says why the format cannot hold a type, or returns nil.
	Check(t types.Type) error
}

// A RecordEncoder appends a row as a line or a message, which is never empty: a blank line would be no row.
type RecordEncoder = func(dst []byte, row string) ([]byte, error)

// NewRecordEncoder makes one for a task. Only CSV with one column has empty rows, for NULL.
func NewRecordEncoder(f Format, fields []types.Field) RecordEncoder {
	encode := f.Encoder(fields)
	return func(dst []byte, row string) ([]byte, error) {
		if longer := encode(dst, row); len(longer) > len(dst) {
			return longer, nil
		}
		if kind := fields[0].Type.Kind; kind == types.String || kind == types.Bytes {
			return dst, fmt.Errorf("%s is NULL, which alone in a row of CSV would come back as an empty value; set 'csv.null-literal'", fields[0].Name)
		}
		return append(dst, `""`...), nil
	}
}
