package configure

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Aliases can repeat a part of a file, so its size alone bounds none of these.
const (
	maxDepth     = 32
	maxValues    = 20_000
	maxKeyBytes  = 1000
	maxListBytes = maxFileBytes
)

// readYAML returns the entries of a document in their order.
func readYAML(text string) ([]entry, *lineError) {
	documents, err := parseYAML(text)
	switch {
	case err != nil:
		return nil, syntaxError(text, err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, &lineError{documents[1].Line, "a second YAML document begins; the settings must be in one"}
	case documents[0].Kind != yaml.MappingNode:
		return nil, &lineError{documents[0].Line, `expected settings as "key: value", with a space after the colon`}
	}
	var f flattener
	fault := f.mapping("", documents[0], 1)
	return f.entries, fault
}

// parseYAML leaves out empty documents.
func parseYAML(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if top := document.Content[0]; !isNull(top) {
			documents = append(documents, top)
		}
	}
}

type flattener struct {
	entries           []entry
	values, listBytes int
}

func (f *flattener) mapping(prefix string, m *yaml.Node, depth int) *lineError {
	// What "<<" merges in comes first, so that the mapping's own keys override it.
	for _, merged := range []bool{true, false} {
		for i := 0; i < len(m.Content); i += 2 {
			key, value := resolve(m.Content[i]), resolve(m.Content[i+1])
			if merged != (key.Tag == "!!merge") {
				continue
			}
			e := entry{line: m.Content[i].Line, key: prefix + strings.TrimSpace(key.Value)}
			below := e.key + "."
			if merged {
				below = prefix
			}
			if fault := f.value(e, below, value, depth); fault != nil {
				return fault
			}
		}
	}
	return nil
}

func (f *flattener) value(e entry, below string, value *yaml.Node, depth int) *lineError {
	f.values += 1 + len(value.Content)/2
	switch {
	case depth > maxDepth:
		return &lineError{e.line, fmt.Sprintf("the settings are nested more than %d deep", maxDepth)}
	case f.values > maxValues || f.listBytes > maxListBytes:
		return &lineError{e.line, fmt.Sprintf("the file holds more than %d values, or lists of over %d MiB", maxValues, maxListBytes>>20)}
	case len(e.key) > maxKeyBytes:
		return &lineError{e.line, fmt.Sprintf("a key is longer than %d bytes", maxKeyBytes)}
	case value.Kind == yaml.MappingNode:
		return f.mapping(below, value, depth+1)
	case value.Kind == yaml.SequenceNode:
		e.list = true
		e.value, e.fault = f.join(value.Content)
	case !isNull(value):
		e.value = value.Value
	}
	f.entries = append(f.entries, e)
	return nil
}

func (f *flattener) join(items []*yaml.Node) (string, error) {
	texts := make([]string, len(items))
	for i, item := range items {
		item = resolve(item)
		f.listBytes += len(item.Value)
		if f.listBytes > maxListBytes {
			return "", fmt.Errorf("the lists hold over %d MiB", maxListBytes>>20)
		}
		if item.Kind != yaml.ScalarNode || strings.Contains(item.Value, ",") {
			return "", fmt.Errorf("the item on line %d must be one value, without a comma", item.Line)
		}
		texts[i] = item.Value
	}
	return strings.Join(texts, ","), nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func syntaxError(text string, err error) *lineError {
	const preamble = "this is not valid YAML: "
	fault, placed := errors.AsType[*yaml.LoadError](err)
	if !placed {
		return &lineError{1, preamble + err.Error()}
	}
	reason, lines := preamble+fault.Message, strings.Split(text, "\n")
	if fault.ContextMsg != "" && fault.ContextMark.Line != fault.Mark.Line {
		reason += fmt.Sprintf(" (%s from line %d)", fault.ContextMsg, fault.ContextMark.Line)
	}
	line := min(fault.Mark.Line, len(lines))
	if line == 0 { // A forbidden character has only an offset.
		line = 1 + strings.Count(text[:min(fault.Mark.Index, len(text))], "\n")
	}
	return &lineError{line, reason + likelyCause(lines[max(line-2, 0)], lines[line-1])}
}

var colonWithoutSpace = regexp.MustCompile(`^\s*[\w.-]+:[^\s]`)

// likelyCause names what is hard to see. A bad key is often noticed only on the next line.
func likelyCause(before, line string) string {
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "; remove the ``` lines"
	case strings.Contains(before+line, "\u00a0"):
		return "; this line or the one above has a no-break space"
	case colonWithoutSpace.MatchString(line) || colonWithoutSpace.MatchString(before):
		return "; this line or the one above lacks a space after its colon"
	}
	return ""
}
