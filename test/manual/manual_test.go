package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	codeSpan    = regexp.MustCompile("`[^`]+`")
	// selector matches stream.Call, Timer.At and stream.Context.Now.
	selector = regexp.MustCompile(`(?:^|[^\w./])(\w+)\.([A-Z]\w*)(?:\.([A-Z]\w*))?`)
	bareCall = regexp.MustCompile("^`([A-Z]\\w+)[(\\[]")
)

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	anchors := map[string][]string{}
	for _, p := range all {
		for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
			words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
			anchors[p.path] = append(anchors[p.path], strings.ReplaceAll(words, " ", "-"))
		}
	}
	for _, p := range all {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := p.path
			if file != "" {
				target = path.Join(path.Dir(p.path), file)
			}
			_, err := os.Stat(path.Join(root, target))
			assert.NoError(t, err, "%s links to %s", p.path, match[1])
			if anchor != "" {
				assert.Contains(t, anchors[target], anchor, "%s links to %s", p.path, match[1])
			}
		}
	}
}

// A quotation compiles, and an Output comment within it is checked by its example.
func TestGoBlocksAreQuotations(t *testing.T) {
	var sources []string
	for _, file := range files(t, ".go") {
		sources = append(sources, wholeLines(read(t, file)))
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.language != "go" {
				continue
			}
			quotation := wholeLines(b.text)
			found := slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, quotation) })
			assert.True(t, found, "%s shows lines that no Go file has:\n%s", p.path, b.text)
		}
	}
}

func TestNamesExist(t *testing.T) {
	api := publicNames(t)
	for _, p := range manual(t) {
		for _, span := range codeSpan.FindAllString(withoutOtherEngines(p.prose), -1) {
			for _, match := range selector.FindAllStringSubmatch(span, -1) {
				names := api[match[1]]
				if names == nil {
					continue // a variable, or another module's package
				}
				assert.True(t, names[match[2]], "%s shows %s, which does not exist", p.path, span)
				assert.True(t, match[3] == "" || api[match[2]][match[3]], "%s shows %s, which does not exist", p.path, span)
			}
			if match := bareCall.FindStringSubmatch(span); match != nil && !strings.HasPrefix(p.path, "docs/internals/") {
				assert.True(t, api[""][match[1]], "%s shows %s, which no package exports", p.path, span)
			}
		}
	}
}

// withoutOtherEngines keeps only the last column of the tables that compare our names with Flink's.
func withoutOtherEngines(prose string) string {
	var kept strings.Builder
	compares := false
	for line := range strings.Lines(prose) {
		compares = strings.HasPrefix(line, "| Kafka Streams | Flink |") || compares && strings.HasPrefix(line, "|")
		if compares {
			cells := strings.Split(line, "|")
			line = cells[len(cells)-2]
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// names holds what each package declares and what members each type has. Under "" it holds them all.
type names map[string]map[string]bool

func (n names) add(owner, name string) {
	if !token.IsExported(name) {
		return
	}
	for _, key := range []string{owner, ""} {
		if n[key] == nil {
			n[key] = map[string]bool{}
		}
		n[key][name] = true
	}
}

// publicNames parses the packages that users can import, which is far quicker than compiling them.
func publicNames(t *testing.T) names {
	private := regexp.MustCompile(`(^|/)internal/|^(test|perf|bench|examples|cmd)/|_test\.go$`)
	api := names{}
	for _, file := range slices.DeleteFunc(files(t, ".go"), private.MatchString) {
		syntax, err := parser.ParseFile(token.NewFileSet(), file, read(t, file), parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(syntax, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				owner := syntax.Name.Name
				if node.Recv != nil {
					owner = typeName(node.Recv.List[0].Type)
				}
				api.add(owner, node.Name.Name)
				return false
			case *ast.ValueSpec:
				for _, name := range node.Names {
					api.add(syntax.Name.Name, name.Name)
				}
				return false
			case *ast.TypeSpec:
				api.add(syntax.Name.Name, node.Name.Name)
				api.addMembers(node)
				return false
			}
			return true
		})
	}
	return api
}

func (n names) addMembers(spec *ast.TypeSpec) {
	ast.Inspect(spec.Type, func(node ast.Node) bool {
		field, isField := node.(*ast.Field)
		if isField {
			for _, name := range field.Names {
				n.add(typeName(spec.Name), name.Name)
			}
		}
		return !isField
	})
}

// typeName returns T for a receiver such as *T[K, V]. An unexported T gets a name that no page can
// show, since it may equal that of a variable or a package.
func typeName(receiver ast.Expr) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(receiver), "*"), "[")
	if !token.IsExported(name) {
		return "-"
	}
	return name
}
