package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A goroutine that the simulator does not schedule makes a seed give another run now and then.
func TestSimulatedCodeStartsNoGoroutine(t *testing.T) {
	// The simulator has its own of these two.
	replaced := func(pkg string) bool { return pkg == "netio" || pkg == "internal/sched" }
	var found int
	for _, dep := range packages(t)["test/sim"].deps {
		if !within(dep, module) {
			continue
		}
		if starts := goroutineStarts(t, folder(dep)); replaced(folder(dep)) {
			found += len(starts)
		} else {
			assert.Empty(t, starts, "use the sched.Runtime")
		}
	}
	assert.Positive(t, found, "the search finds nothing")
}

// goroutineStarts returns the places of a package's go statements and calls of AfterFunc.
func goroutineStarts(t *testing.T, pkg string) (places []token.Position) {
	for place, node := range syntax(t, pkg) {
		_, isGo := node.(*ast.GoStmt)
		if name, ok := node.(*ast.SelectorExpr); isGo || ok && name.Sel.Name == "AfterFunc" {
			places = append(places, place)
		}
	}
	return places
}

// syntax walks a package's source, without its tests.
func syntax(t *testing.T, pkg string) iter.Seq2[token.Position, ast.Node] {
	paths, err := filepath.Glob(filepath.Join("../..", pkg, "*.go"))
	require.NoError(t, err)
	return func(yield func(token.Position, ast.Node) bool) {
		files := token.NewFileSet()
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for node := range ast.Preorder(file) {
				if !yield(files.Position(node.Pos()), node) {
					return
				}
			}
		}
	}
}
