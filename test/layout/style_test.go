package layout_test

import (
	"go/ast"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
)

// In "if f(); done" a reader misses that f has an effect. Declarations and "err = f()" may stay.
func TestNoConditionHidesAnAction(t *testing.T) {
	var inits int
	for pkg := range packages(t) {
		for place, node := range syntax(t, pkg) {
			var init ast.Stmt
			switch statement := node.(type) {
			case *ast.IfStmt:
				init = statement.Init
			case *ast.SwitchStmt:
				init = statement.Init
			}
			if init != nil {
				inits++
				assert.True(t, declaresOrTries(init), "%s: give the action its own line", place)
			}
		}
	}
	assert.Positive(t, inits, "the search finds nothing")
}

func declaresOrTries(init ast.Stmt) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	last, ok := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return assignment.Tok == token.DEFINE || ok && last.Name == "err"
}
