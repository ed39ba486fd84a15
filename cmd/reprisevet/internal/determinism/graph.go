package determinism

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
)

// A node stands for code that can be run: a function, the functions that a variable can
// hold, or those that a function can return.
type node struct {
	key     nodeKey
	hazards []hazard
	edges   []edge
}

// A nodeKey has a literal or an object.
type nodeKey struct {
	literal *ast.FuncLit
	object  types.Object
	// returned makes it stand for what the function returns.
	returned bool
}

// An edge says that running one node can run another.
type edge struct {
	to *node
	// muted is what does not matter on this way.
	muted kind
}

// scanAll builds the graph. What a function does to its arguments shows in its callers, so
// it starts again until no summary grows. A library's writes are its own business.
func (c *checker) scanAll() {
	for again := true; again; again = c.learned && !isLibrary(c.pass) {
		c.nodes, c.learned = map[nodeKey]*node{}, false
		for _, fn := range c.functions {
			c.node(nodeKey{object: fn})
		}
	}
}

// node returns a node, which it fills in on first use.
func (c *checker) node(key nodeKey) *node {
	if n := c.nodes[key]; n != nil {
		return n
	}
	n := &node{key: key}
	c.nodes[key] = n
	switch object := key.object.(type) {
	case nil:
		if c.ofLiterals[key.literal] == nil {
			c.ofLiterals[key.literal] = &summary{}
		}
		c.scan(n, c.literals[key.literal], c.TypeOf(key.literal).(*types.Signature), c.ofLiterals[key.literal])
	case *types.Var:
		for _, value := range c.values[object] {
			c.link(n, value)
		}
	case *types.Func:
		if key.returned {
			c.linkResults(n, object)
		} else {
			c.scan(n, c.bodies[object], object.Signature(), c.summary(object))
		}
	}
	return n
}

// A site is a place in the source from which a node gains hazards and edges.
type site struct {
	*node
	syntax ast.Node
	muted  kind
}

func (c *checker) site(n *node, syntax ast.Node) site {
	return site{n, syntax, c.suppressions.at(syntax.Pos())}
}

func (s site) add(h hazard) {
	if h.Kind&s.muted == 0 {
		h.pos = s.syntax.Pos()
		s.hazards = append(s.hazards, h)
	}
}

func (s site) reach(to *node) { s.edges = append(s.edges, edge{to, s.muted}) }

// link records that n can run the functions that an expression can yield.
func (c *checker) link(n *node, e ast.Expr) {
	at := c.site(n, e)
	switch e := ast.Unparen(e).(type) {
	case *ast.FuncLit:
		at.reach(c.node(nodeKey{literal: e}))
	case *ast.Ident, *ast.SelectorExpr:
		c.refer(at, e)
		c.bindReceiver(at, e)
	case *ast.IndexExpr:
		c.link(n, e.X)
	case *ast.IndexListExpr:
		c.link(n, e.X)
	case *ast.KeyValueExpr:
		c.link(n, e.Value)
	case *ast.CompositeLit:
		c.linkCallable(n, e.Elts)
	case *ast.CallExpr:
		if fn, ok := c.callee(e).(*types.Func); ok {
			if runningOnce.has(fn) {
				return
			}
			c.referToObject(at, nodeKey{object: fn, returned: true})
		}
		// A function that is made from others is taken to call them.
		c.linkCallable(n, e.Args)
	}
}

func (c *checker) linkCallable(n *node, expressions []ast.Expr) {
	for _, e := range expressions {
		if pair, ok := e.(*ast.KeyValueExpr); ok {
			e = pair.Value
		}
		if isCallable(c.TypeOf(e)) {
			c.link(n, e)
		}
	}
}

func (c *checker) linkResults(n *node, fn *types.Func) {
	declaration := c.bodies[fn]
	declaration.Inspect(nil, func(at inspector.Cursor) bool {
		if statement, ok := at.Node().(*ast.ReturnStmt); ok {
			c.linkCallable(n, statement.Results)
		}
		_, nested := at.Node().(*ast.FuncLit)
		return !nested
	})
	for result := range fn.Signature().Results().Variables() {
		if result.Name() != "" && isCallable(result.Type()) {
			c.site(n, declaration.Node()).reach(c.node(nodeKey{object: result}))
		}
	}
}

// refer records the mention of a name or selector.
func (c *checker) refer(at site, e ast.Expr) {
	object := c.object(e)
	if object == nil || object.Pkg() == nil {
		return
	}
	c.referToObject(at, nodeKey{object: object})
	if receiver := c.receiver(e); receiver != nil && types.IsInterface(c.TypeOf(receiver)) {
		for _, t := range c.concreteTypes(receiver, nil) {
			if method, _, _ := types.LookupFieldOrMethod(t, true, object.Pkg(), object.Name()); method != nil {
				c.referToObject(at, nodeKey{object: method.(*types.Func).Origin()})
			}
		}
	}
}

// concreteTypes returns the types that this package is seen to put into an interface.
func (c *checker) concreteTypes(e ast.Expr, seen []*types.Var) (concrete []types.Type) {
	if t := c.TypeOf(e); named(t) != nil && !types.IsInterface(t) {
		return []types.Type{t}
	}
	if v := c.variable(e); v != nil && !slices.Contains(seen, v) {
		for _, value := range c.values[v] {
			concrete = append(concrete, c.concreteTypes(value, append(seen, v))...)
		}
	}
	return concrete
}

func (c *checker) referToObject(at site, key nodeKey) {
	if key.object.Pkg() == nil || isTrusted(key.object.Pkg().Path()) {
		return
	}
	if h, found := c.knownHazard(key.object); found && !key.returned {
		at.add(h)
		return
	}
	if key.object.Pkg() != c.pass.Pkg {
		hazards := c.summary(key.object).Hazards
		if key.returned {
			hazards = c.summary(key.object).Returned
		}
		for _, h := range hazards {
			if !h.Guessed || !isLibrary(c.pass) {
				at.add(h.through(qualifiedName(key.object)))
			}
		}
		return
	}
	switch object := key.object.(type) {
	case *types.Func:
		if _, hasBody := c.bodies[object]; hasBody {
			at.reach(c.node(key))
		}
	case *types.Var:
		// A global interface is followed for the sake of var source = rand.Reader.
		if isCallable(object.Type()) || isGlobal(object) && types.IsInterface(object.Type()) {
			at.reach(c.node(key))
		}
	}
}

func (c *checker) knownHazard(object types.Object) (h hazard, found bool) {
	if v, ok := object.(*types.Var); ok && !isGlobal(v) {
		return hazard{}, false
	}
	for _, known := range knownHazards {
		if known.names.has(object) {
			return hazard{Kind: known.kind, What: known.verb + " " + qualifiedName(object)}, true
		}
	}
	// Clients of services hide their sockets behind interfaces, but their signatures give them away.
	if fn, ok := object.(*types.Func); ok && isRequest(fn.Signature()) && !isLibrary(c.pass) {
		if receiver := fn.Signature().Recv(); isAPI(fn.Pkg()) || receiver != nil && types.IsInterface(receiver.Type()) {
			return hazard{Kind: outside, What: "makes a request with " + qualifiedName(fn), Guessed: true}, true
		}
	}
	return hazard{}, false
}

// isRequest reports a function that takes a context and can fail.
func isRequest(signature *types.Signature) bool {
	results := signature.Results()
	if !takesContext(signature) || results.Len() == 0 {
		return false
	}
	last := results.At(results.Len() - 1).Type()
	err, _, _ := types.LookupFieldOrMethod(last, true, nil, "Err")
	return last == types.Universe.Lookup("error").Type() || err != nil && !isNamed(last, "context", "Context")
}

// walk visits each node that can be reached from the root, with the kinds that matter
// there. seen holds those for which a node has been visited already.
func walk(root *node, kinds kind, seen map[*node]kind, visit func(n *node, kinds kind)) {
	kinds &^= seen[root]
	if kinds == 0 {
		return
	}
	seen[root] |= kinds
	visit(root, kinds)
	for _, e := range root.edges {
		walk(e.to, kinds&^e.muted, seen, visit)
	}
}
