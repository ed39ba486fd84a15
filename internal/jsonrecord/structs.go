package jsonrecord

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// A structure reads objects into one type of struct.
type structure struct {
	reflect.Type
	fields []field
	// exact and folded give indexes of fields, by name.
	exact  map[string]int
	folded map[string][]int
	// A producer tends to write its keys in a few orders, so each key that was seen predicts the next.
	seen  map[string]*seenKey
	start seenKey
}

type seenKey struct {
	// text runs up to the colon, as it was written.
	text string
	match
	// next is the key that last followed, if any.
	next *seenKey
}

// A match is the field that a key names, or -1. A key that is merely alike loses to a proper one.
type match struct {
	field  int
	proper bool
}

const maxSeenKeys, maxSeenKeyBytes = 256, 128

func (known plans) structure(t reflect.Type) decodeFunc {
	s := &structure{Type: t, fields: known.fieldsOf(t), exact: map[string]int{}, folded: map[string][]int{}, seen: map[string]*seenKey{}}
	for i, f := range s.fields {
		s.exact[f.name], s.folded[Fold(f.name)] = i, append(s.folded[Fold(f.name)], i)
	}
	return s.decode
}

// Fold returns a name without its case, spaces, _ and -.
func Fold(name string) string { return string(appendFolded(nil, []byte(name))) }

func appendFolded(dst, name []byte) []byte {
	for _, r := range string(name) {
		if !unicode.IsSpace(r) && r != '_' && r != '-' && r != '\uFEFF' {
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	return dst
}

func (s *structure) decode(p *parser, into unsafe.Pointer) error {
	if p.peek() != '{' {
		return p.other(s.Type)
	}
	// named has a bit for each field that a proper key has named.
	var room [4]uint64
	named, start, found, outermost := room[:], p.at, false, p.depth == 0
	if len(s.fields) > 64*len(room) {
		named = make([]uint64, len(s.fields)/64+1)
	}
	more, err := p.open('}')
	isEmpty := !more
	for last := &s.start; more; {
		var m match
		if next := last.next; next != nil && p.word(next.text) {
			m, last = next.match, next
		} else if m, last, err = s.key(p, last); err != nil {
			return err
		}
		if word, bit := &named[max(m.field, 0)/64], uint64(1)<<(uint(m.field)%64); m.field < 0 || !m.proper && *word&bit != 0 {
			err = p.skip()
		} else {
			f := &s.fields[m.field]
			if m.proper {
				*word |= bit
			}
			if err = f.decode(p, unsafe.Add(into, f.offset)); err != nil {
				return s.within(f.name, err)
			}
			found = true
		}
		if err != nil {
			return err
		}
		more, err = p.next('}')
	}
	if err == nil && !found && !isEmpty && len(s.fields) > 0 && (p.Lenient || outermost) {
		return s.explainNoKey(p.text[start:p.at])
	}
	return err
}

// key reads one that was not predicted. It returns the last key that can predict the next.
func (s *structure) key(p *parser, last *seenKey) (match, *seenKey, error) {
	start := p.at
	name, err := p.key()
	if err != nil {
		return match{}, nil, err
	}
	text := p.text[start:p.at]
	key := s.seen[string(text)]
	if key == nil {
		m := s.find(p, name)
		// The parser must come upon each backslash itself.
		if len(s.seen) == maxSeenKeys || len(text) > maxSeenKeyBytes || bytes.IndexByte(text, '\\') >= 0 {
			return m, last, nil
		}
		key = &seenKey{text: string(text), match: m}
		s.seen[key.text] = key
	}
	last.next = key
	return key.match, key, nil
}

func (s *structure) find(p *parser, name []byte) match {
	if i, found := s.exact[string(name)]; found {
		return match{i, true}
	}
	p.folded = appendFolded(p.folded[:0], name)
	alike := s.folded[string(p.folded)]
	for _, i := range alike {
		if strings.EqualFold(string(name), s.fields[i].name) {
			return match{i, true}
		}
	}
	if len(alike) == 1 && p.Lenient {
		return match{field: alike[0]}
	}
	return match{field: -1}
}

// within adds a field to the path of a mismatch.
func (s *structure) within(name string, err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && len(mismatch.Field) < 200 {
		if mismatch.Field == "" {
			mismatch.Struct = s.Name()
		}
		mismatch.Field = strings.TrimSuffix(name+"."+mismatch.Field, ".")
	}
	return err
}

func (s *structure) explainNoKey(text []byte) error {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(text, &object) // It has been parsed.
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = strconv.Quote(f.name)
	}
	return fmt.Errorf("none of the keys %.200s names a field of the struct, which has %.200s; name them with json tags",
		fmt.Sprintf("%q", slices.Sorted(maps.Keys(object))), strings.Join(names, ", "))
}
