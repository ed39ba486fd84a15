package file

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A shape is what a type expects of a JSON value. The nil shape takes the value as it is.
type shape struct {
	kind shapeKind
	// element is that of a list or a map.
	element *shape
	fields  []field
	// exact and folded give indexes of fields, by name.
	exact  map[string]int
	folded map[string][]int
}

type shapeKind uint8

const (
	integerShape shapeKind = iota
	timeShape
	listShape
	mapShape
	structShape
)

type field struct {
	name  string
	shape *shape
}

// shapes holds those that are begun, so that a type may contain itself.
type shapes map[reflect.Type]*shape

func (known shapes) of(t reflect.Type) *shape {
	if s, begun := known[t]; begun {
		return s
	}
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return known.of(t.Elem())
	}
	s, zero, pointer := &shape{}, reflect.Zero(t), reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		s.kind = timeShape
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return nil
	case zero.CanInt(), zero.CanUint():
		s.kind = integerShape
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		known[t], s.kind = s, listShape
		s.element = known.of(t.Elem())
	case t.Kind() == reflect.Map:
		known[t], s.kind = s, mapShape
		s.element = known.of(t.Elem())
	case t.Kind() == reflect.Struct:
		known[t], s.kind, s.exact, s.folded = s, structShape, map[string]int{}, map[string][]int{}
		known.addFields(s, t)
	default:
		return nil
	}
	known[t] = s
	return s
}

// addFields goes through embedded structs level by level, since the outer field hides the inner.
func (known shapes) addFields(s *shape, outer reflect.Type) {
	structs := []reflect.Type{outer}
	for i := 0; i < len(structs); i++ {
		for f := range structs[i].Fields() {
			tag, inner := f.Tag.Get("json"), f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			words, embedded := strings.Split(tag, ","), f.Anonymous && inner.Kind() == reflect.Struct
			name := cmp.Or(words[0], f.Name)
			switch _, hidden := s.exact[name]; {
			case tag == "-", !f.IsExported() && !embedded:
			case embedded && words[0] == "":
				if !slices.Contains(structs, inner) {
					structs = append(structs, inner)
				}
			case !hidden:
				s.exact[name], s.folded[fold(name)] = len(s.fields), append(s.folded[fold(name)], len(s.fields))
				s.fields = append(s.fields, field{name, known.of(f.Type)})
			}
		}
	}
}

func (s *shape) fieldNames() string {
	var names []string
	for _, f := range s.fields {
		names = append(names, strconv.Quote(f.name))
	}
	return strings.Join(names, ", ")
}
