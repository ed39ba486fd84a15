package inspect

import (
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/encoding"
)

// maxDepth limits the nesting of types and of values.
const maxDepth = 1000

// A schema is a parsed encoding.Schema. It has cycles if the type is recursive.
type schema struct {
	// kind is a leaf's name, or the sign that the type begins with.
	kind      string
	length    int
	key, elem *schema
	names     []string
	fields    []*schema
}

// parseSchema returns nil, which reads nothing, for text that it does not know.
func parseSchema(text encoding.Schema) *schema {
	p := schemaParser{rest: string(text)}
	if s := p.parse(0); !p.failed && p.rest == "" {
		return s
	}
	return nil
}

type schemaParser struct {
	rest     string
	labelled []*schema
	failed   bool
}

func (p *schemaParser) accept(token string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *schemaParser) require(condition bool) { p.failed = p.failed || !condition }

func (p *schemaParser) word() string {
	end := strings.IndexAny(p.rest, " ,=]}")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	p.require(word != "")
	return word
}

func (p *schemaParser) number() int {
	n, err := strconv.ParseUint(p.word(), 10, 31)
	p.require(err == nil)
	return int(n)
}

func (p *schemaParser) parse(depth int) *schema {
	s := new(schema)
	p.require(depth < maxDepth)
	if p.failed {
		return s
	}
	if p.accept("#") {
		if label := p.number(); !p.accept("=") {
			p.require(1 <= label && label <= len(p.labelled))
			if p.failed {
				return s
			}
			return p.labelled[label-1]
		}
		p.labelled = append(p.labelled, s)
	}
	for _, sign := range []string{"*", "?", "[]", "[", "map[", "{"} {
		if s.kind == "" && p.accept(sign) {
			s.kind = sign
		}
	}
	switch s.kind {
	case "":
		s.kind = p.word()
		return s
	case "{":
		for !p.failed && !p.accept("}") {
			p.require(len(s.names) == 0 || p.accept(", "))
			s.names = append(s.names, p.word())
			p.require(p.accept(" "))
			s.fields = append(s.fields, p.parse(depth+1))
		}
		return s
	case "[":
		s.length = p.number()
		p.require(p.accept("]"))
	case "map[":
		s.key = p.parse(depth + 1)
		p.require(p.accept("]"))
	}
	s.elem = p.parse(depth + 1)
	return s
}
