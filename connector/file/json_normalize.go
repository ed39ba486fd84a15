package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"
)

// maxDepth is that of package encoding/json.
const maxDepth = 10_000

// errSyntax leaves a line to the decoder, which explains it better.
var errSyntax = errors.New("file: the line is not JSON")

// A normalizer respells what a line says plainly, but not as the decoder wants it: a key
// in another style, an integer with .0 or e3, a time. The decoder has no hooks for these,
// and does not tell which keys it has dropped.
type normalizer struct {
	notation
	line []byte
	at   int

	edits []edit
	// texts holds what the edits insert.
	texts []byte
	// taken has a flag for each field of the objects that are open.
	taken          []bool
	folded, output []byte
}

// An edit replaces line[from:to] with texts[start:end].
type edit struct {
	from, to, start, end int
	// field is the index in taken of the field that a key is renamed to, or -1.
	field int
}

// normalize returns the line itself if it needs no change, or else a text that lasts
// until the next call.
func (n *normalizer) normalize(line []byte, root *shape) ([]byte, error) {
	n.line, n.at, n.edits, n.texts, n.taken = line, 0, n.edits[:0], n.texts[:0], n.taken[:0]
	switch err := n.value(root, 0); {
	case err == nil && len(n.edits) > 0:
	case err == nil, errors.Is(err, errSyntax):
		return line, nil
	default:
		return nil, err
	}
	at := 0
	n.output = n.output[:0]
	for _, e := range n.edits {
		n.output, at = append(append(n.output, line[at:e.from]...), n.texts[e.start:e.end]...), e.to
	}
	n.output = append(n.output, line[at:]...)
	return n.output, nil
}

// peek returns the next byte that is no space, or 0.
func (n *normalizer) peek() byte {
	for ; n.at < len(n.line); n.at++ {
		if c := n.line[n.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (n *normalizer) value(s *shape, depth int) error {
	if depth > maxDepth {
		return errSyntax
	}
	switch n.peek() {
	case '{':
		return n.object(s, depth)
	case '[':
		return n.array(s, depth)
	case '"':
		from := n.at
		text, err := n.text()
		if err == nil && s != nil && s.kind == timeShape {
			return n.time(text, from)
		}
		return err
	}
	from, plain := n.at, true
	for ; n.at < len(n.line); n.at++ {
		if c := n.line[n.at]; c == '.' || c|0x20 == 'e' {
			plain = false
		} else if c == ',' || c == '}' || c == ']' || c <= ' ' {
			break
		}
	}
	if !plain && s != nil && s.kind == integerShape {
		n.integer(from)
	}
	return nil
}

// integer respells the number just read, if it is whole.
func (n *normalizer) integer(from int) {
	number, start := n.line[from:n.at], len(n.texts)
	if whole := cutZeroFraction(number, '.'); len(whole) < len(number) {
		n.edits = append(n.edits, edit{from: from + len(whole), to: n.at, field: -1})
	} else if texts, ok := appendExpanded(n.texts, number, '.'); ok && json.Valid(number) {
		n.texts, n.edits = texts, append(n.edits, edit{from, n.at, start, len(texts), -1})
	}
}

// text returns a string without its quotes, and with its escapes.
func (n *normalizer) text() ([]byte, error) {
	for start, at := n.at+1, n.at+1; ; at++ {
		i := bytes.IndexByte(n.line[at:], '"')
		if i < 0 {
			return nil, errSyntax
		}
		at += i
		backslashes := 0
		for n.line[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			n.at = at + 1
			return n.line[start:at], nil
		}
	}
}

// unescape returns the string that a text stands for.
func unescape(text []byte) (plain string, err error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text), nil
	}
	var decoded string
	if json.Unmarshal(fmt.Appendf(nil, `"%s"`, text), &decoded) != nil {
		return "", errSyntax
	}
	return decoded, nil
}

func (n *normalizer) time(text []byte, from int) error {
	last := len(text) - 1
	if n.timeLayout == "" && last >= 19 && text[10] == 'T' && (text[last] == 'Z' || last >= 24 && text[last-2] == ':' && text[last-6] != ' ') {
		return nil
	}
	plain, err := unescape(text)
	if err != nil {
		return err
	}
	t, err := n.parseTime(plain)
	if err != nil {
		// JSON's own spelling stays right, whatever the layout.
		if _, other := time.Parse(time.RFC3339, plain); other == nil {
			return nil
		}
		return fmt.Errorf("the time %.80q: %w", plain, err)
	}
	if _, offset := t.Zone(); offset%60 != 0 { // RFC 3339 has no seconds there.
		t = t.UTC()
	}
	start := len(n.texts)
	n.texts = t.AppendFormat(n.texts, time.RFC3339Nano)
	n.edits = append(n.edits, edit{from + 1, n.at - 1, start, len(n.texts), -1})
	return nil
}

// more skips the bracket or comma before an element, or else the end.
func (n *normalizer) more(first bool, end byte) bool {
	if !first && n.peek() != ',' {
		n.at = min(n.at+1, len(n.line))
		return false
	}
	n.at++
	if first && n.peek() == end {
		n.at++
		return false
	}
	return true
}

func (n *normalizer) array(s *shape, depth int) error {
	var element *shape
	if s != nil && s.kind == listShape {
		element = s.element
	}
	for more := n.more(true, ']'); more; more = n.more(false, ']') {
		if err := n.value(element, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (n *normalizer) object(s *shape, depth int) error {
	isStruct, base, firstEdit := s != nil && s.kind == structShape, len(n.taken), len(n.edits)
	if isStruct {
		n.taken = append(n.taken, make([]bool, len(s.fields))...)
	}
	from, keys, found, next := n.at, 0, 0, 0
	for more := n.more(true, '}'); more; more = n.more(false, '}') {
		if n.peek() != '"' {
			return errSyntax
		}
		key, err := n.text()
		if err != nil {
			return err
		}
		var inner *shape
		keys++
		if isStruct {
			if i := n.field(s, key, next, base); i >= 0 {
				inner, found, next = s.fields[i].shape, found+1, i+1
			}
		} else if s != nil && s.kind == mapShape {
			inner = s.element
		}
		if n.peek() != ':' {
			return errSyntax
		}
		n.at++
		if err := n.value(inner, depth+1); err != nil {
			return err
		}
	}
	// A key that is spelt as its field wins over one that is merely like it.
	for i := firstEdit; i < len(n.edits); i++ {
		e := &n.edits[i]
		if e.field >= 0 && n.taken[e.field] {
			e.to, e.end = e.from, e.start
		}
		e.field = -1
	}
	n.taken = n.taken[:base]
	if isStruct && keys > 0 && found == 0 && len(s.fields) > 0 {
		return explainNoKey(n.line[from:n.at], s)
	}
	return nil
}

// field returns the index of the field for the key just read, or -1. Keys tend to come
// in the fields' order, so it tries next first.
func (n *normalizer) field(s *shape, key []byte, next, base int) int {
	i, exact := next, next < len(s.fields) && s.fields[next].name == string(key)
	if distinct := len(s.folded) == len(s.fields); !exact && distinct && next < len(s.fields) {
		exact = bytes.EqualFold(key, []byte(s.fields[next].name))
	}
	if !exact {
		i, exact = s.exact[string(key)]
	}
	if exact {
		n.taken[base+i] = true
		return i
	}
	name := key
	if bytes.IndexByte(key, '\\') >= 0 {
		plain, _ := unescape(key) // The decoder refuses a bad escape.
		name = []byte(plain)
	}
	n.folded = appendFolded(n.folded[:0], name)
	alike := s.folded[string(n.folded)]
	for _, i := range alike {
		if bytes.EqualFold(name, []byte(s.fields[i].name)) {
			n.taken[base+i] = true
			return i
		}
	}
	if len(alike) != 1 || bytes.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == utf8.RuneError }) {
		return -1
	}
	start := len(n.texts)
	n.texts = append(n.texts, s.fields[alike[0]].name...)
	n.edits = append(n.edits, edit{n.at - 1 - len(key), n.at - 1, start, len(n.texts), base + alike[0]})
	return alike[0]
}

func explainNoKey(text []byte, s *shape) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil {
		return errSyntax
	}
	return fmt.Errorf("none of the keys %.200s names a field of the struct, which has %.200s; name them with json tags",
		fmt.Sprintf("%q", slices.Sorted(maps.Keys(object))), s.fieldNames())
}
