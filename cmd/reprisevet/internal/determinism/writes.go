package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
)

// A place is memory that outlasts a call of the function being scanned: a variable from
// outside it, or what an operand points to. The zero place is memory of its own.
type place struct {
	variable *types.Var
	// operand is the variable's index among the operands, or shared.
	operand int
}

const shared = -1

func (p place) isShared() bool { return p.variable != nil && p.operand == shared }

func (p place) String() string {
	if isGlobal(p.variable) {
		return "the package variable " + p.variable.Name()
	}
	return "the captured variable " + p.variable.Name()
}

// base returns the variable that an expression starts from, such as a in a.b[i], and whether
// the way from there to the target leads through a pointer, slice or map. The target is the
// expression itself, or what it points to if behind is set.
func (c *checker) base(e ast.Expr, behind bool) (v *types.Var, indirect bool) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return c.variable(e), behind
	case *ast.SelectorExpr:
		if selection := c.Selections[e]; selection != nil {
			return c.base(e.X, behind || selection.Indirect())
		}
		return c.variable(e), behind
	case *ast.IndexExpr:
		return c.base(e.X, behind || !is[*types.Array](c.TypeOf(e.X)))
	case *ast.SliceExpr:
		return c.base(e.X, behind && !is[*types.Array](c.TypeOf(e.X)))
	case *ast.StarExpr:
		return c.base(e.X, true)
	case *ast.TypeAssertExpr:
		return c.base(e.X, behind)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return c.base(e.X, false)
		}
	case *ast.CallExpr:
		if c.isConversion(e) && !isBasic(c.TypeOf(e.Args[0]), types.IsString) || c.callsBuiltin(e, "append") {
			return c.base(e.Args[0], behind)
		}
	}
	return nil, false
}

func (s scanner) placeOf(e ast.Expr, behind bool) place {
	p, _ := s.resolve(e, behind, nil)
	return p
}

// resolve follows local pointers, slices and maps to the place that they stand for. That
// takes all their values to agree: after rows = slices.Clone(rows), rows is the function's own.
// It reports a value that is made from one of those on the way, which says nothing new.
func (s scanner) resolve(e ast.Expr, behind bool, onTheWay []*types.Var) (p place, circular bool) {
	v, indirect := s.base(e, behind)
	switch {
	case v == nil:
		return place{}, false
	case !declaredIn(v, s.function.Node()):
		return place{v, shared}, false
	case !indirect:
		return place{}, false
	case slices.Contains(onTheWay, v):
		return place{}, true
	}
	if i := slices.Index(s.operands, v); i >= 0 {
		p = place{v, i}
	}
	if !isReference(v.Type()) {
		return p, false
	}
	for _, value := range s.values[v] {
		other, circular := s.resolve(value, true, append(onTheWay, v))
		if circular {
			continue
		}
		if other.variable == nil {
			return place{}, false
		}
		p = other
	}
	return p, false
}

// write records a write to the target, or to what it points to.
func (s scanner) write(at site, target ast.Expr, behind bool) {
	p, t := s.placeOf(target, behind), s.TypeOf(target)
	if !p.isShared() {
		if p.variable != nil && at.muted&sharedWrite == 0 {
			learn(s.checker, &s.own.Writes, p.operand)
		}
		return
	}
	h := hazard{Kind: sharedWrite, What: "writes to " + p.String()}
	switch {
	case behind && (isNamed(t, "math/rand", "Rand") || isNamed(t, "math/rand/v2", "Rand")):
		h = hazard{Kind: random, What: "draws random numbers from " + p.String()}
	case behind && is[*types.Chan](t):
		h.What = "uses a channel in " + p.String()
	}
	if !isGlobal(p.variable) {
		h.captured = p.variable
	}
	at.add(h)
}

func (s scanner) writesOfCall(at inspector.Cursor, call *ast.CallExpr, fn *types.Func) {
	// A count that nothing here reads is a metric.
	if _, discarded := at.Parent().Node().(*ast.ExprStmt); discarded && counting.has(fn) {
		return
	}
	for _, operand := range s.written(call, fn) {
		for _, argument := range s.arguments(call, fn, operand) {
			s.write(s.at(at), argument, s.isPassedAsItIs(call, fn, argument))
		}
	}
}

// written returns the operands that a call writes through.
func (c *checker) written(call *ast.CallExpr, fn *types.Func) []int {
	for _, known := range knownWrites {
		if known.names.has(fn) {
			return []int{known.operand}
		}
	}
	if writingText.has(fn) {
		if t := c.TypeOf(call.Args[0]); isNamed(t, "bytes", "Buffer") || isNamed(t, "strings", "Builder") {
			return []int{0}
		}
	}
	return c.summary(fn).Writes
}

// isPassedAsItIs is false for the x of x.m(), if that is short for (&x).m().
func (c *checker) isPassedAsItIs(call *ast.CallExpr, fn *types.Func, argument ast.Expr) bool {
	return argument != c.receiver(call.Fun) || !is[*types.Pointer](fn.Signature().Recv().Type()) ||
		is[*types.Pointer](c.TypeOf(argument)) || c.Selections[ast.Unparen(call.Fun).(*ast.SelectorExpr)].Indirect()
}

// bindReceiver checks a method value such as counter.next, which captures its receiver.
func (c *checker) bindReceiver(at site, e ast.Expr) {
	receiver := c.receiver(e)
	if receiver == nil {
		return
	}
	method := c.object(e).(*types.Func)
	does, where := c.summary(method), types.ExprString(receiver)+", the receiver of "+localName(method)
	if slices.Contains(does.Writes, 0) {
		at.add(hazard{Kind: sharedWrite, What: "writes to " + where})
	}
	if c.keepsViewInReceiver(method) {
		at.add(hazard{Kind: escapedView, What: "keeps a borrowed view in " + where})
	}
}
