package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
)

// A scanner reads one function, with the literals inside it.
type scanner struct {
	*checker
	into     *node
	function inspector.Cursor
	operands []*types.Var
	own      *summary
}

func (c *checker) scan(n *node, function inspector.Cursor, signature *types.Signature, own *summary) {
	s := scanner{c, n, function, operands(signature), own}
	function.Inspect(nil, s.visit)
}

// at returns the site of a piece of the function, with all that does not matter there muted.
func (s scanner) at(syntax inspector.Cursor) site {
	here := s.site(s.into, syntax.Node())
	if s.onlyObserved(syntax, true) {
		here.muted |= clock | collectInMapOrder
	}
	return here
}

func (s scanner) visit(at inspector.Cursor) (descend bool) {
	switch n := at.Node().(type) {
	case *ast.Ident:
		s.mention(at, n)
	case *ast.CallExpr:
		// What is set up once is the same for every record, and in every run.
		if runningOnce.has(s.callee(n)) {
			return false
		}
		s.call(at, n)
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			if n.Tok == token.DEFINE {
				break
			}
			s.write(s.at(at), target, false)
			if n.Tok == token.ASSIGN {
				s.keep(s.at(at), s.placeOf(target, false), append(s.mapKeys(target), n.Rhs[min(i, len(n.Rhs)-1)]))
			} else {
				s.keep(s.at(at), s.placeOf(target, false), s.mapKeys(target))
			}
		}
	case *ast.IncDecStmt:
		s.write(s.at(at), n.X, false)
		s.keep(s.at(at), s.placeOf(n.X, false), s.mapKeys(n.X))
	case *ast.SendStmt:
		s.write(s.at(at), n.Chan, true)
		s.keep(s.at(at), s.placeOf(n.Chan, true), []ast.Expr{n.Value})
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			s.write(s.at(at), n.X, true)
		}
	case *ast.GoStmt:
		s.at(at).add(hazard{Kind: goroutine, What: "starts a goroutine"})
	case *ast.SelectStmt:
		if len(n.Body.List) > 1 {
			s.at(at).add(hazard{Kind: goroutine, What: "lets a select choose"})
		}
	case *ast.RangeStmt:
		s.rangeOverMap(at, n)
	}
	return true
}

func (s scanner) mention(at inspector.Cursor, name *ast.Ident) {
	switch used := s.Uses[name].(type) {
	case *types.Func:
		if emitting.has(used.Origin()) || s.summary(used.Origin()).Emits {
			s.learned, s.own.Emits = s.learned || !s.own.Emits, true
		}
	case *types.Var:
		// What this function's own variables hold is mentioned here too, or by its caller.
		if !used.IsField() && declaredIn(used, s.function.Node()) {
			return
		}
	default:
		return
	}
	if selector, ok := at.Parent().Node().(*ast.SelectorExpr); ok && selector.Sel == name {
		at = at.Parent()
	}
	here := s.at(at)
	if call, ok := at.Parent().Node().(*ast.CallExpr); ok && call.Fun == at.Node() {
		if s.onlyObserved(at.Parent(), true) {
			here.muted |= clock
		}
		if s.orderIsLost(at.Parent()) {
			here.muted |= collectInMapOrder
		}
	}
	s.refer(here, at.Node().(ast.Expr))
}

func (s scanner) call(at inspector.Cursor, call *ast.CallExpr) {
	if s.callsBuiltin(call, "clear", "copy", "delete") {
		s.write(s.at(at), call.Args[0], true)
	}
	if fn, ok := s.callee(call).(*types.Func); ok {
		s.writesOfCall(at, call, fn)
		s.keepsOfCall(at, call, fn)
		s.collectFromMap(at, call, fn)
	}
}

// onlyObserved reports a value that goes to logs and metrics and nowhere else, perhaps by
// way of one variable, as in start := time.Now().
func (s scanner) onlyObserved(at inspector.Cursor, throughVariable bool) bool {
	if v := s.destination(at); v != nil && throughVariable && !v.IsField() && declaredIn(v, s.function.Node()) && v.Kind() == types.LocalVar {
		return !slices.ContainsFunc(s.mentions(s.function, v), func(use inspector.Cursor) bool { return !s.onlyObserved(use, false) })
	}
	for ; at != s.function; at = at.Parent() {
		if _, isExpression := at.Node().(ast.Expr); !isExpression {
			return false
		}
		if fn := s.callee(at.Node()); fn != nil && fn.Pkg() != nil && (isTrusted(fn.Pkg().Path()) || printing.has(fn)) {
			return true
		}
	}
	return false
}
