package postgres

// A row is encoded without a connection, and must always give the same bytes. So it is
// only when it is sent that a value is spelled for the type of its column.

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
)

// A form is what a column's texts stand for, where that matters to their spelling.
type form uint8

const (
	plainForm form = iota
	bytesForm
	// valuerForm is bytes, or text. Text that could be taken for bytes follows verbatim.
	valuerForm
	durationForm
	jsonForm
)

// verbatim is a byte that no text has.
const verbatim = 0

// A conversion appends the text that a column reads as the value of a row's text.
type conversion func(dst, text []byte) []byte

// conversionOf returns nil if the column reads the row's text as it is.
func conversionOf(c column, t columnType) conversion {
	if c.array != t.array {
		t.oid, t.category = 0, 0
	}
	var convert conversion
	switch {
	case c.form == valuerForm || c.form == bytesForm && t.oid != byteaOID:
		convert = func(dst, text []byte) []byte { return convertBytes(dst, text, t.oid) }
	case c.form == durationForm && t.oid == intervalOID:
		convert = convertDuration
	case c.form == durationForm && t.category == numberCategory:
		convert = convertToNanoseconds
	case c.form == jsonForm && t.oid == byteaOID:
		convert = appendBytes
	default:
		return nil
	}
	if c.array {
		return func(dst, text []byte) []byte { return convertElements(dst, text, convert) }
	}
	return convert
}

// convertBytes takes bytes for the column's text, unless its type is made of bytes.
func convertBytes(dst, text []byte, oid uint32) []byte {
	digits, areBytes := bytes.CutPrefix(text, []byte(`\x`))
	switch size := len(digits) / 2; {
	case !areBytes || oid == byteaOID:
		return append(dst, bytes.TrimPrefix(text, []byte{verbatim})...)
	case oid == uuidOID && size == 16, oid == macaddrOID && size == 6, oid == macaddr8OID && (size == 6 || size == 8):
		return append(dst, digits...)
	}
	decoded, err := hex.AppendDecode(dst, digits)
	if err != nil { // In a row of version 1, text can begin like bytes.
		return append(dst, text...)
	}
	return decoded
}

// convertDuration writes hours, since PostgreSQL 14 reads only 31 bits of any one unit.
func convertDuration(dst, text []byte) []byte {
	digits, _, _ := bytes.Cut(text, []byte(" "))
	micros, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return append(dst, text...)
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds := micros / 1e6
	return fmt.Appendf(dst, "%d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, micros%1e6)
}

// convertToNanoseconds gives a duration the unit that pgx and database/sql give it.
func convertToNanoseconds(dst, text []byte) []byte {
	micros, _, _ := bytes.Cut(text, []byte(" "))
	return append(append(dst, micros...), "000"...)
}

// convertElements takes what arrayFormatter writes, which quotes all but NULL.
func convertElements(dst, text []byte, convert conversion) []byte {
	var element []byte
	for i := 0; i < len(text); i++ {
		dst = append(dst, text[i])
		if text[i] != '"' {
			continue
		}
		for element, i = element[:0], i+1; i < len(text) && text[i] != '"'; i++ {
			if text[i] == '\\' && i+1 < len(text) {
				i++
			}
			element = append(element, text[i])
		}
		dst = append(escapeFrom(convert(dst, element), len(dst)), '"')
	}
	return dst
}

// convertRows replaces the rows' values with what their columns read.
func convertRows(rows []row, l *layout, types []columnType) {
	for i, c := range l.columns {
		convert := conversionOf(c, types[i])
		if convert == nil {
			continue
		}
		texts := []byte{} // An empty text is not NULL.
		for _, r := range rows {
			if i < len(r.values) && r.values[i] != nil {
				start := len(texts)
				texts = convert(texts, r.values[i])
				r.values[i] = texts[start:]
			}
		}
	}
}
