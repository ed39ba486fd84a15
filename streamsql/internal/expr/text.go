package expr

import (
	"crypto/md5"
	"crypto/sha256"
	bytewise "encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// MaxTextBytes bounds what the functions make that can multiply a text's length.
const MaxTextBytes = 16 << 20

var errLongText = fmt.Errorf("the text would have more than %d bytes", MaxTextBytes)

func textFunctions(name string) []overload {
	text, integer := types.Of(types.String), types.Of(types.Int)
	switch name {
	case "LOWER":
		return []overload{{"s", text, mapping('A', unicode.ToLower)}}
	case "UPPER":
		return []overload{{"s", text, mapping('a', unicode.ToUpper)}}
	case "CHAR_LENGTH", "CHARACTER_LENGTH":
		return []overload{{"s", integer, pure(length)}}
	case "BTRIM", "LTRIM", "RTRIM":
		trim := map[string]func(string, string) string{"BTRIM": strings.Trim, "LTRIM": strings.TrimLeft, "RTRIM": strings.TrimRight}[name]
		return []overload{
			{"s", text, pure(func(s string) string { return trim(s, " ") })},
			{"ss", text, binary(func(_ *Machine, s, set string) (string, error) { return trim(s, set), nil })},
		}
	case "SUBSTRING", "SUBSTR":
		return []overload{
			{"si", text, binary(func(m *Machine, s string, from int64) (string, error) { return substring(m, s, from, math.MaxInt64) })},
			{"sii", text, ternary(substring)},
		}
	case "LEFT":
		return []overload{{"si", text, binary(func(_ *Machine, s string, n int64) (string, error) { return s[:offset(s, n)], nil })}}
	case "RIGHT":
		return []overload{{"si", text, binary(func(_ *Machine, s string, n int64) (string, error) { return s[offset(s, length(s)-max(n, 0)):], nil })}}
	case "LOCATE":
		return []overload{{"ss", integer, binary(locate)}}
	case "INSTR":
		return []overload{{"ss", integer, binary(func(m *Machine, s, part string) (int64, error) { return locate(m, part, s) })}}
	case "REPLACE":
		return []overload{{"sss", text, ternary(replace)}}
	case "LPAD", "RPAD":
		return []overload{{"sis", text, padding(name == "LPAD")}}
	case "REPEAT":
		return []overload{{"si", text, binary(repeat)}}
	case "REVERSE":
		return []overload{{"s", text, unary(reverse)}}
	case "MD5":
		return []overload{{"s", text, unary(func(m *Machine, s string) (string, error) {
			m.scratch = append(m.scratch[:0], s...)
			sum := md5.Sum(m.scratch)
			return m.keep(hex.AppendEncode(m.scratch[:0], sum[:])), nil
		})}}
	case "SHA256":
		return []overload{{"s", text, unary(func(m *Machine, s string) (string, error) {
			m.scratch = append(m.scratch[:0], s...)
			sum := sha256.Sum256(m.scratch)
			return m.keep(hex.AppendEncode(m.scratch[:0], sum[:])), nil
		})}}
	case "SPLIT_INDEX":
		return []overload{{"ssi", text, ternary(splitIndex)}}
	case "SPLIT":
		return []overload{{"ss", types.ArrayOf(text), binary(split)}}
	case "LIKE":
		return []overload{
			{"ss", boolean(), binary(func(_ *Machine, s, pattern string) (int64, error) { return truth(like(s, pattern, -1)), nil })},
			{"sss", boolean(), ternary(likeEscaped)},
		}
	}
	return nil
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// offset returns where the character after the first n begins.
func offset(s string, n int64) int {
	for at := range s {
		if n <= 0 {
			return at
		}
		n--
	}
	return len(s)
}

// mapping changes the case of letters. In ASCII those are the 26 from first on.
//
//go:noinline
func mapping(first byte, f func(rune) rune) kernel {
	return unary(func(m *Machine, s string) (string, error) {
		dst, i := m.Arena.Room(), 0
		for i < len(s) {
			const each = 0x0101010101010101
			w, n := wordAt(s, i), min(len(s)-i, 8)
			if w&(0x80*each) != 0 {
				break
			}
			// A sum sets the top bit of each byte that has reached a bound.
			letters := (w + uint64(0x80-first)*each) &^ (w + uint64(0x80-first-26)*each) & (0x80 * each)
			dst, i = bytewise.LittleEndian.AppendUint64(dst, w^letters>>2)[:len(dst)+n], i+n
		}
		for _, r := range s[i:] {
			dst = utf8.AppendRune(dst, f(r))
		}
		return m.Arena.Adopt(dst), nil
	})
}

// wordAt returns up to 8 bytes from a place on. Reads that overlap spare it a loop.
func wordAt(s string, i int) (w uint64) {
	switch rest := s[i:]; {
	case len(rest) >= 8:
		return bytewise.LittleEndian.Uint64([]byte(rest[:8]))
	case len(rest) >= 4:
		last := len(rest) - 4
		return uint64(bytewise.LittleEndian.Uint32([]byte(rest[:4]))) | uint64(bytewise.LittleEndian.Uint32([]byte(rest[last:])))<<(8*last)
	default:
		middle, last := len(rest)/2, len(rest)-1
		return uint64(rest[0]) | uint64(rest[middle])<<(8*middle) | uint64(rest[last])<<(8*last)
	}
}

// substring counts from 1, or from the end if from is negative.
func substring(_ *Machine, s string, from, n int64) (string, error) {
	if n < 0 {
		return "", noValue{}
	}
	if from < 0 {
		from += length(s) + 1
		if from < 1 {
			return "", nil
		}
	}
	s = s[offset(s, from-1):]
	return s[:offset(s, n)], nil
}

func locate(_ *Machine, part, s string) (int64, error) {
	if before, _, found := strings.Cut(s, part); found {
		return length(before) + 1, nil
	}
	return 0, nil
}

func replace(m *Machine, s, old, with string) (string, error) {
	dst := m.scratch[:0]
	for old != "" && len(dst) <= MaxTextBytes {
		before, after, found := strings.Cut(s, old)
		if !found {
			break
		}
		dst, s = append(append(dst, before...), with...), after
	}
	if len(dst)+len(s) > MaxTextBytes {
		return "", errLongText
	}
	return m.keep(append(dst, s...)), nil
}

// padding fills or cuts a text to a length.
func padding(before bool) kernel {
	return ternary(func(m *Machine, s string, n int64, pad string) (string, error) {
		if n < 0 || pad == "" {
			return "", noValue{}
		}
		s = s[:offset(s, n)]
		missing := n - length(s)
		whole, err := repeat(m, pad, missing/length(pad))
		part := pad[:offset(pad, missing%length(pad))]
		switch {
		case err != nil || len(whole)+len(part)+len(s) > MaxTextBytes:
			return "", errLongText
		case before:
			return m.Arena.Join(whole, part, s), nil
		}
		return m.Arena.Join(s, whole, part), nil
	})
}

func repeat(m *Machine, s string, times int64) (string, error) {
	if s == "" {
		return "", nil
	}
	if times > int64(MaxTextBytes/len(s)) {
		return "", errLongText
	}
	dst := m.scratch[:0]
	for range times {
		dst = append(dst, s...)
	}
	return m.keep(dst), nil
}

func reverse(m *Machine, s string) (string, error) {
	dst := m.scratch[:0]
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return m.keep(dst), nil
}

func splitIndex(_ *Machine, s, separator string, index int64) (string, error) {
	for found := s != "" && separator != ""; found && index >= 0; index-- {
		var piece string
		piece, s, found = strings.Cut(s, separator)
		if index == 0 {
			return piece, nil
		}
	}
	return "", noValue{}
}

func split(m *Machine, s, separator string) (string, error) {
	dst := m.scratch[:0]
	for piece := range strings.SplitSeq(s, separator) {
		dst = row.AppendText(dst, piece)
	}
	return m.keep(dst), nil
}

func concat(name string, args []*Expr) (*Expr, error) {
	converted, err := convertAll(args, types.Of(types.String))
	if err != nil {
		return nil, mismatch(name, args)
	}
	skipsNulls := name == "CONCAT_WS"
	return specially(name, types.Of(types.String), func(m *Machine, args []node, out *Vector) func([]Lane) {
		return func(lanes []Lane) {
			for _, arg := range args {
				arg.eval(lanes)
			}
			for _, lane := range lanes {
				dst, separator, parts, written := m.scratch[:0], "", args, false
				out.Null[lane] = args[0].Null[lane]
				if skipsNulls {
					separator, parts = args[0].Texts[lane], args[1:]
				}
				for _, part := range parts {
					if part.Null[lane] {
						out.Null[lane] = out.Null[lane] || !skipsNulls
					} else if !out.Null[lane] && len(dst) <= MaxTextBytes {
						if written {
							dst = append(dst, separator...)
						}
						dst, written = append(dst, part.Texts[lane]...), true
					}
				}
				if len(dst) > MaxTextBytes {
					m.fail(out, lane, errLongText)
				} else {
					out.Texts[lane] = m.keep(dst)
				}
			}
		}
	}, converted...)
}

func likeEscaped(_ *Machine, s, pattern, escape string) (int64, error) {
	if length(escape) != 1 {
		return 0, errors.New("the ESCAPE of LIKE must be one character")
	}
	r, _ := utf8.DecodeRuneInString(escape)
	return truth(like(s, pattern, r)), nil
}

// like goes back only to the last %, which is enough, and bounds its time by the product of the lengths.
func like(s, pattern string, escape rune) bool {
	var retryText, retryPattern string
	canRetry := false
	for s != "" || pattern != "" {
		wanted, size := utf8.DecodeRuneInString(pattern)
		literal := wanted == escape && size < len(pattern)
		if literal {
			pattern = pattern[size:]
			wanted, size = utf8.DecodeRuneInString(pattern)
		}
		found, foundSize := utf8.DecodeRuneInString(s)
		switch {
		case wanted == '%' && !literal:
			pattern = pattern[size:]
			retryText, retryPattern, canRetry = s, pattern, true
		case s != "" && pattern != "" && (wanted == found || wanted == '_' && !literal):
			s, pattern = s[foundSize:], pattern[size:]
		case canRetry && retryText != "":
			retryText = retryText[offset(retryText, 1):]
			s, pattern = retryText, retryPattern
		default:
			return false
		}
	}
	return true
}

// regexpFunctions compiles the pattern, which is the second argument.
func regexpFunctions(name string, args []*Expr) ([]overload, error) {
	pattern, err := knownText(args, 1, "the pattern")
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	text := types.Of(types.String)
	extract := func(_ *Machine, s, _ string, group int64) (string, error) {
		if group < 0 || group > int64(re.NumSubexp()) {
			return "", fmt.Errorf("the pattern has no group %d", group)
		}
		if match := re.FindStringSubmatchIndex(s); match != nil && match[2*group] >= 0 {
			return s[match[2*group]:match[2*group+1]], nil
		}
		return "", noValue{}
	}
	switch name {
	case "REGEXP":
		return []overload{{"ss", boolean(), pure(func(s string) int64 { return truth(re.MatchString(s)) })}}, nil
	case "REGEXP_EXTRACT":
		return []overload{
			{"ss", text, unary(func(m *Machine, s string) (string, error) { return extract(m, s, "", 0) })},
			{"ssi", text, ternary(extract)},
		}, nil
	}
	return []overload{{"sss", text, ternary(func(m *Machine, s, _, with string) (string, error) {
		dst, done := m.scratch[:0], 0
		for _, match := range re.FindAllStringIndex(s, -1) {
			dst, done = append(append(dst, s[done:match[0]]...), with...), match[1]
			if len(dst) > MaxTextBytes {
				return "", errLongText
			}
		}
		return m.keep(append(dst, s[done:]...)), nil
	})}}, nil
}

func knownText(args []*Expr, i int, what string) (string, error) {
	if i >= len(args) || !args[i].IsKnown() || args[i].Type.Kind != types.String {
		return "", fmt.Errorf("%s must be a constant text", what)
	}
	return row.Text(args[i].Value), nil
}
