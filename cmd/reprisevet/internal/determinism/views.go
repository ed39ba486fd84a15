package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
)

// A keep says that a function stores an operand, without copying its bytes, in what another
// points to or in a shared variable.
type keep struct{ Operand, In int }

func holdsView(t types.Type) bool {
	return holds(t, func(t types.Type) bool { return isNamed(t, module+"/encoding", "View") })
}

func canBorrow(t types.Type) bool {
	return holds(t, func(t types.Type) bool { return isBasic(t, types.IsString) || types.IsInterface(t) })
}

// keep records that values are stored in a place.
func (s scanner) keep(at site, in place, values []ast.Expr) {
	if in.variable == nil || at.muted&escapedView != 0 {
		return
	}
	for _, value := range values {
		for _, lender := range s.lenders(value, nil) {
			from := s.placeOf(lender, true)
			switch {
			case from.isShared() || from == in:
			case in.isShared() && holdsView(s.TypeOf(lender)):
				h := hazard{Kind: escapedView, What: "keeps a borrowed view in " + in.String()}
				if !isGlobal(in.variable) {
					h.captured = in.variable
				}
				at.add(h)
			case from.variable != nil:
				learn(s.checker, &s.own.Keeps, keep{from.operand, in.operand})
			}
		}
	}
}

func (s scanner) keepsOfCall(at inspector.Cursor, call *ast.CallExpr, fn *types.Func) {
	if receiver := s.receiver(call.Fun); receiver != nil && storing.has(fn) {
		s.keep(s.at(at), s.placeOf(receiver, s.isPassedAsItIs(call, fn, receiver)), call.Args)
	}
	for _, k := range s.summary(fn).Keeps {
		values := s.arguments(call, fn, k.Operand)
		if k.In != shared {
			for _, target := range s.arguments(call, fn, k.In) {
				s.keep(s.at(at), s.placeOf(target, s.isPassedAsItIs(call, fn, target)), values)
			}
			continue
		}
		for _, value := range values {
			for _, lender := range s.lenders(value, nil) {
				if from := s.placeOf(lender, true); holdsView(s.TypeOf(lender)) {
					s.at(at).add(hazard{Kind: escapedView, What: "gives a borrowed view to " + qualifiedName(fn) + ", which keeps it"})
				} else if from.variable != nil && !from.isShared() {
					learn(s.checker, &s.own.Keeps, keep{from.operand, shared})
				}
			}
		}
	}
}

// lenders returns the views and operands whose bytes a value can share.
func (s scanner) lenders(value ast.Expr, seen []*types.Var) (lenders []ast.Expr) {
	value = ast.Unparen(value)
	t := s.TypeOf(value)
	if _, several := t.(*types.Tuple); !several && (!canBorrow(t) || s.Types[value].Value != nil) {
		return nil
	}
	var parts []ast.Expr
	switch e := value.(type) {
	case *ast.Ident:
		v := s.variable(e)
		if v == nil || slices.Contains(seen, v) || !declaredIn(v, s.function.Node()) {
			return nil
		}
		if len(s.values[v]) == 0 && v.Kind() != types.LocalVar {
			return []ast.Expr{e}
		}
		parts, seen = s.values[v], append(seen, v)
		if slices.Contains(s.operands, v) && !slices.ContainsFunc(parts, s.isCopy) {
			lenders = []ast.Expr{e}
		}
	case *ast.SelectorExpr:
		if holdsView(t) {
			return []ast.Expr{e}
		}
	case *ast.CompositeLit:
		for _, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				element = pair.Value
			}
			parts = append(parts, element)
		}
	case *ast.IndexExpr:
		parts = []ast.Expr{e.X}
	case *ast.SliceExpr:
		parts = []ast.Expr{e.X}
	case *ast.StarExpr:
		parts = []ast.Expr{e.X}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			parts = []ast.Expr{e.X}
		}
	case *ast.CallExpr:
		switch {
		case s.isConversion(e) || s.callsBuiltin(e, "append"):
			parts = e.Args
		case slicing.has(s.callee(e)):
			parts = e.Args[:1]
		case holdsView(t) && !s.isCopy(e):
			// A view that a function returns is taken to be a part of what it was given.
			parts = e.Args
			if receiver := s.receiver(e.Fun); receiver != nil {
				parts = append([]ast.Expr{receiver}, parts...)
			}
		}
	}
	for _, part := range parts {
		lenders = append(lenders, s.lenders(part, seen)...)
	}
	return lenders
}

// isCopy reports a call of something named Clone, other than the shallow ones.
func (c *checker) isCopy(e ast.Expr) bool {
	if call, ok := e.(*ast.CallExpr); ok && c.isConversion(call) {
		return c.isCopy(call.Args[0])
	}
	fn := c.callee(e)
	return fn != nil && (fn.Name() == "Clone" || fn.Name() == "clone") && !slicing.has(fn)
}

// mapKeys returns the keys that an assignment to the target stores.
func (c *checker) mapKeys(target ast.Expr) []ast.Expr {
	if element, ok := ast.Unparen(target).(*ast.IndexExpr); ok && is[*types.Map](c.TypeOf(element.X)) {
		return []ast.Expr{element.Index}
	}
	return nil
}

func (c *checker) keepsViewInReceiver(method *types.Func) bool {
	all := operands(method.Signature())
	return slices.ContainsFunc(c.summary(method).Keeps, func(k keep) bool { return k.In == 0 && holdsView(all[k.Operand].Type()) })
}
