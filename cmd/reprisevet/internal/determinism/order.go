package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
)

func (s scanner) inMapOrder(e ast.Expr) bool {
	return is[*types.Map](s.TypeOf(e)) || mapIterator.has(s.callee(ast.Unparen(e)))
}

func (s scanner) rangeOverMap(at inspector.Cursor, loop *ast.RangeStmt) {
	// A loop that takes neither keys nor values does the same each time round.
	if loop.Key == nil || !s.inMapOrder(loop.X) {
		return
	}
	if h, found := s.orderShows(at, true); found {
		s.at(at).add(h)
	}
}

func (s scanner) collectFromMap(at inspector.Cursor, call *ast.CallExpr, fn *types.Func) {
	if collecting.has(fn) && s.inMapOrder(call.Args[len(call.Args)-1]) && !s.orderIsLost(at) {
		s.at(at).add(hazard{Kind: collectInMapOrder, What: "builds a slice in the order of a map"})
	}
}

// orderShows finds what a loop does that would come out differently in another order. If
// lenient, it lets the loop collect into a slice whose order is lost afterwards.
func (s scanner) orderShows(loop inspector.Cursor, lenient bool) (h hazard, found bool) {
	if s.emits(loop, nil) {
		return hazard{Kind: emitInMapOrder, What: "emits in the order of a map"}, true
	}
	// accumulates reports a target that stays the same from one round to the next.
	accumulates := func(target ast.Expr) bool {
		if address, ok := target.(*ast.UnaryExpr); ok {
			target = address.X
		}
		if pointer, ok := target.(*ast.StarExpr); ok {
			target = pointer.X
		}
		v, _ := s.base(target, false)
		_, isElement := target.(*ast.IndexExpr)
		return v != nil && !isElement && !declaredIn(v, loop.Node())
	}
	for at := range loop.Preorder((*ast.AssignStmt)(nil), (*ast.CallExpr)(nil)) {
		switch n := at.Node().(type) {
		case *ast.CallExpr:
			if target := s.textTarget(n); target != nil && accumulates(target) {
				return hazard{Kind: emitInMapOrder, What: "builds text in the order of a map"}, true
			}
		case *ast.AssignStmt:
			target, t := n.Lhs[0], s.TypeOf(n.Lhs[0])
			switch {
			case !accumulates(target):
			case n.Tok == token.ADD_ASSIGN && isBasic(t, types.IsString):
				return hazard{Kind: emitInMapOrder, What: "builds text in the order of a map"}, true
			case n.Tok != token.ASSIGN && isBasic(t, types.IsFloat):
				return hazard{Kind: emitInMapOrder, What: "rounds floats in the order of a map"}, true
			case s.appends(n.Rhs[0], target) && (!lenient || !s.orderIsLostAfter(loop.Node(), s.variable(target))):
				return hazard{Kind: collectInMapOrder, What: "builds a slice in the order of a map"}, true
			}
		}
	}
	return hazard{}, false
}

// appends reports append(target, ...), or a call such as strconv.AppendInt(target, ...).
func (s scanner) appends(value, target ast.Expr) bool {
	fn := s.callee(value)
	if fn == nil || !strings.HasPrefix(strings.ToLower(fn.Name()), "append") {
		return false
	}
	arguments := value.(*ast.CallExpr).Args
	return len(arguments) > 0 && types.ExprString(arguments[0]) == types.ExprString(target)
}

// textTarget returns the buffer, hash or writer that a call adds to, or nil.
func (s scanner) textTarget(call *ast.CallExpr) ast.Expr {
	fn := s.callee(call)
	var target ast.Expr
	if writingText.has(fn) {
		target = call.Args[0]
	} else if fn != nil && strings.HasPrefix(fn.Name(), "Write") {
		target = s.receiver(call.Fun)
	}
	if target == nil || isNamed(s.TypeOf(target), "os", "File") {
		return nil
	}
	return target
}

// emits reports code that sends records on, through a Context or a FlatMap's function.
func (s scanner) emits(code inspector.Cursor, seen []*types.Var) bool {
	for at := range code.Preorder((*ast.Ident)(nil)) {
		switch used := s.object(at.Node().(*ast.Ident)).(type) {
		case *types.Func:
			if emitting.has(used) || s.summary(used).Emits {
				return true
			}
		case *types.Var:
			signature, ok := shape(used.Type()).(*types.Signature)
			if !ok || slices.Contains(seen, used) {
				continue
			}
			if used.Kind() == types.ParamVar && signature.Params().Len() == 1 && signature.Results().Len() == 0 {
				return true
			}
			for _, value := range s.values[used] {
				if literal, ok := value.(*ast.FuncLit); ok && s.emits(s.literals[literal], append(seen, used)) {
					return true
				}
			}
		}
	}
	return false
}

// orderIsLost reports an expression whose elements are sorted or only counted.
func (s scanner) orderIsLost(at inspector.Cursor) bool {
	return s.ignoresOrder(at) || s.orderIsLostAfter(at.Node(), s.destination(at))
}

// orderIsLostAfter reports a slice that is sorted later on, or never read in order.
func (s scanner) orderIsLostAfter(syntax ast.Node, slice *types.Var) bool {
	if slice == nil {
		return false
	}
	lost := slice.Kind() == types.LocalVar
	for _, use := range s.mentions(s.function, slice) {
		if use.Node().Pos() < syntax.End() {
			continue
		}
		for call := range use.Enclosing((*ast.CallExpr)(nil)) {
			if fn := s.callee(call.Node()); sorting.has(fn) || fn != nil && strings.HasPrefix(strings.ToLower(fn.Name()), "sort") {
				return true
			}
		}
		lost = lost && s.ignoresOrder(use)
	}
	return lost
}

func (s scanner) ignoresOrder(at inspector.Cursor) bool {
	parent := at.Parent()
	if loop, ok := parent.Node().(*ast.RangeStmt); ok {
		_, shows := s.orderShows(parent, false)
		key, _ := loop.Key.(*ast.Ident)
		return !shows && (key == nil || key.Name == "_")
	}
	return s.callsBuiltin(parent.Node(), "len") || orderBlind.has(s.callee(parent.Node())) || s.onlyObserved(at, false)
}
