package row

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// Time converts a TIMESTAMP.
func Time(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// FloorTo rounds down to a multiple of a positive unit, also below zero.
func FloorTo(n, unit int64) int64 { return n - (n%unit+unit)%unit }

// Tick returns the microseconds between two values of a TIMESTAMP.
func Tick(t types.Type) int64 { return [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[t.Precision] }

// Format appends a value as people read it, and as CAST makes it a STRING.
func Format(dst []byte, t types.Type, value string) []byte {
	if value == Null {
		return append(dst, "NULL"...)
	}
	switch t.Kind {
	case types.Boolean:
		return append(dst, [...]string{"FALSE", "TRUE"}[Int(value)]...)
	case types.Decimal:
		return decimal.Append(dst, Decimal(value), t.Scale)
	case types.Double:
		return formatFloat(dst, Float(value))
	case types.String:
		return append(dst, Text(value)...)
	case types.Bytes:
		return append(hex.AppendEncode(append(dst, "x'"...), []byte(Text(value))), '\'')
	case types.Date:
		return Time(Int(value)*types.DayMicros).AppendFormat(dst, time.DateOnly)
	case types.Timestamp:
		const layout = time.DateTime + ".000000"
		return Time(Int(value)).AppendFormat(dst, layout[:len(time.DateTime)+t.Precision+min(t.Precision, 1)])
	case types.Interval:
		return append(decimal.Append(dst, Decimal(value), types.MaxTimePrecision), " seconds"...)
	case types.Months:
		return append(strconv.AppendInt(dst, Int(value), 10), " months"...)
	case types.Row, types.Array, types.Map:
		return FormatParts(dst, t, Parts(value))
	}
	return strconv.AppendInt(dst, Int(value), 10)
}

// FormatParts is Format for the parts of a nested value, or for a whole row.
func FormatParts(dst []byte, t types.Type, parts string) []byte {
	brackets := [...]string{types.Row: "()", types.Array: "[]", types.Map: "{}"}[t.Kind]
	dst = append(dst, brackets[0])
	for i := 0; parts != ""; i++ {
		if t.Kind == types.Map && i%2 == 1 {
			dst = append(dst, '=')
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		var part string
		part, parts = Cut(parts)
		dst = Format(dst, t.Part(i), part)
	}
	return append(dst, brackets[1])
}

// formatFloat follows Java, as Flink does: 1.0, 0.001, 1.0E7.
func formatFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	var room [32]byte
	form := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-3 || abs >= 1e7) {
		form = 'e'
	}
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(room[:0], f, form, -1, 64), []byte("e"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if scientific {
		n, _ := strconv.ParseInt(string(exponent), 10, 16)
		dst = strconv.AppendInt(append(dst, 'E'), n, 10)
	}
	return dst
}

// Parse appends the value that a text spells, for any type but intervals and nested ones.
func Parse(dst []byte, t types.Type, text string) ([]byte, error) {
	trimmed := strings.TrimSpace(text)
	least, most := t.Range()
	switch t.Kind {
	case types.String, types.Bytes:
		if t.Kind == types.String && !utf8.ValidString(text) {
			return dst, fmt.Errorf("%.80q is no value of STRING, since it is not valid UTF-8", text)
		}
		return AppendText(dst, text), nil
	case types.Boolean:
		for i, word := range [...]string{"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"} {
			if strings.EqualFold(trimmed, word) {
				return AppendBool(dst, i%2 == 1), nil
			}
		}
	case types.TinyInt, types.SmallInt, types.Int, types.BigInt:
		// Data frames write 1001.0 for an integer.
		whole, fraction, _ := strings.Cut(trimmed, ".")
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil && n >= least && n <= most && strings.Trim(fraction, "0") == "" {
			return AppendInt(dst, n), nil
		}
	case types.Decimal:
		if n, ok := decimal.Parse(trimmed, t.Scale); ok && n.Fits(t.Precision) {
			return AppendDecimal(dst, n), nil
		}
	case types.Double:
		if f, err := strconv.ParseFloat(trimmed, 64); err == nil {
			return AppendFloat(dst, f), nil
		}
	case types.Date, types.Timestamp:
		if at, ok := parseTime(trimmed); ok {
			return AppendTime(dst, t, at)
		}
	}
	return dst, fmt.Errorf("%.80q is no value of %s", text, t)
}

func parseTime(text string) (time.Time, bool) {
	const clock = len(time.DateOnly) + 1
	layout := time.DateOnly
	if len(text) > clock {
		layouts := [...]string{time.DateTime, time.DateTime + "Z07:00", "2006-01-02T15:04:05", time.RFC3339}
		form := 0
		if strings.ContainsAny(text[clock:], "Z+-") {
			form++
		}
		if text[clock-1] == 'T' {
			form += 2
		}
		layout = layouts[form]
	}
	at, err := time.Parse(layout, text)
	return at, err == nil
}

// AppendTime appends an instant as a DATE or a TIMESTAMP, without the digits that the type lacks.
func AppendTime(dst []byte, t types.Type, at time.Time) ([]byte, error) {
	if year := at.UTC().Year(); year < 1 || year > 9999 {
		return dst, fmt.Errorf("the year %d is not from 1 to 9999", year)
	}
	if t.Kind == types.Date {
		return AppendInt(dst, FloorTo(at.UnixMicro(), types.DayMicros)/types.DayMicros), nil
	}
	return AppendInt(dst, FloorTo(at.UnixMicro(), Tick(t))), nil
}

// A MapSorter holds the scratch space for putting the entries of a MAP in order.
type MapSorter struct {
	copied  []byte
	entries [][2]string
}

// Sort orders the keys and values in dst[start:] by key. Of equal keys the last stays.
func (s *MapSorter) Sort(dst []byte, start int) []byte {
	s.copied, s.entries = append(s.copied[:0], dst[start:]...), s.entries[:0]
	for rest := Borrow(s.copied); rest != ""; {
		var entry [2]string
		entry[0], rest = Cut(rest)
		entry[1], rest = Cut(rest)
		s.entries = append(s.entries, entry)
	}
	slices.SortStableFunc(s.entries, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	dst = dst[:start]
	for i, entry := range s.entries {
		if i+1 == len(s.entries) || s.entries[i+1][0] != entry[0] {
			dst = append(append(dst, entry[0]...), entry[1]...)
		}
	}
	return dst
}
