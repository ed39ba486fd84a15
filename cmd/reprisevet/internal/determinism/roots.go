package determinism

import (
	"go/ast"
	"go/types"
	"slices"
)

// A root is where a function becomes operator code.
type root struct {
	*node
	syntax ast.Node
	// kinds is what it must not do.
	kinds kind
}

// roots finds operator code by the types of the API, so that a new step needs no entry here.
func (c *checker) roots() (roots []root) {
	hand := func(e ast.Expr, kinds kind) {
		n := &node{}
		c.link(n, e)
		roots = append(roots, root{n, e, kinds})
	}
	for at := range c.syntax.Preorder((*ast.CallExpr)(nil)) {
		call := at.Node().(*ast.CallExpr)
		if fn, ok := c.callee(call).(*types.Func); ok {
			for i := range operands(fn.Signature()) {
				if kinds := c.forbidden(fn, i); kinds != 0 {
					for _, argument := range c.arguments(call, fn, i) {
						hand(argument, kinds)
					}
				}
			}
		}
	}
	for _, v := range c.assigned {
		if v.Pkg() != c.pass.Pkg && isCallable(v.Type()) && (isAggregatorField(v) || c.summary(v).IsRun) {
			for _, value := range c.values[v] {
				hand(value, allKinds)
			}
		}
	}
	for _, fn := range c.functions {
		name := c.bodies[fn].Node().(*ast.FuncDecl).Name
		switch {
		case takesScope(fn.Signature()) || fn.Name() == "AppendReprise":
			roots = append(roots, root{c.node(nodeKey{object: fn}), name, allKinds})
		case isSinkMethod(fn):
			n := &node{edges: []edge{{to: c.node(nodeKey{object: fn})}}}
			if c.keepsViewInReceiver(fn) {
				c.site(n, name).add(hazard{Kind: escapedView, What: "keeps a borrowed view in the receiver of " + localName(fn)})
			}
			roots = append(roots, root{n, name, escapedView})
		}
	}
	return roots
}

// forbidden returns what a function must not do if it is passed to fn as that operand.
func (c *checker) forbidden(fn *types.Func, operand int) kind {
	if slices.Contains(c.summary(fn).Runs, operand) {
		return allKinds
	}
	if !isAPI(fn.Pkg()) {
		return 0
	}
	t := operands(fn.Signature())[operand].Type()
	if variadic, ok := t.(*types.Slice); ok {
		t = variadic.Elem()
	}
	// The API's named function types are its options.
	signature, ok := t.(*types.Signature)
	switch {
	case !ok, buildsJob(signature):
		return 0
	case takesContext(signature):
		// It is there to talk to the outside, and its result is logged.
		return escapedView
	}
	return allKinds
}

// buildsJob reports a function from streams to streams. It runs once, and no task runs it.
func buildsJob(signature *types.Signature) bool {
	return slices.ContainsFunc(operands(signature), func(v *types.Var) bool { return isNamed(v.Type(), module+"/stream", "Stream") })
}

func isAggregatorField(v *types.Var) bool {
	return v.IsField() && v.Pkg() != nil && v.Pkg().Path() == module+"/stream/agg"
}

// takesScope reports a function that only a callback of Process can call.
func takesScope(signature *types.Signature) bool {
	return slices.ContainsFunc(operands(signature), func(v *types.Var) bool { return isNamed(v.Type(), module+"/stream", "Context", "Scope") })
}

// isSinkMethod reports the method through which a stream.Writer or Appender borrows a record.
func isSinkMethod(fn *types.Func) bool {
	receiver := fn.Signature().Recv()
	sibling, lends := map[string]string{"Write": "Prepare", "Encode": "Claim"}[fn.Name()]
	if receiver == nil || !lends {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(receiver.Type(), true, fn.Pkg(), sibling)
	found, ok := method.(*types.Func)
	return ok && found.Signature().Results().Len() > 0 && isNamed(found.Signature().Results().At(0).Type(), module+"/stream", "Prepared", "Mark")
}

// allRoots is roots with the calls of wrappers too: functions that pass a parameter on to the
// API, or put it where operator code finds it.
func (c *checker) allRoots() []root {
	type operandOf struct {
		fn    *types.Func
		index int
	}
	owners := map[*types.Var]operandOf{}
	for _, fn := range c.functions {
		for i, v := range operands(fn.Signature()) {
			owners[v] = operandOf{fn, i}
		}
	}
	for {
		roots, seen := c.roots(), map[*node]kind{}
		c.learned = false
		for _, r := range roots {
			if r.kinds != allKinds {
				continue
			}
			walk(r.node, allKinds, seen, func(n *node, _ kind) {
				v, ok := n.key.object.(*types.Var)
				if owner, isOperand := owners[v]; isOperand {
					learn(c, &c.summary(owner.fn).Runs, owner.index)
				} else if ok && (v.IsField() || isGlobal(v)) {
					c.summary(v).IsRun = true
				}
			})
		}
		if !c.learned {
			return roots
		}
	}
}
