package determinism

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// A checker holds what is known about one package.
type checker struct {
	pass *analysis.Pass
	*types.Info
	syntax       inspector.Cursor
	suppressions suppressions

	// functions lists the declarations that have a body, in the order of the source.
	functions []*types.Func
	bodies    map[*types.Func]inspector.Cursor
	literals  map[*ast.FuncLit]inspector.Cursor
	// values holds all that is assigned to a variable or field anywhere in the package. A
	// variable that takes its value from a range, or one of several results, has the whole.
	values map[*types.Var][]ast.Expr
	// assigned lists the keys of values in the order of the source.
	assigned []*types.Var

	summaries map[types.Object]*summary
	// ofLiterals outlast a round too, or what a literal does would be news for ever.
	ofLiterals map[*ast.FuncLit]*summary
	nodes      map[nodeKey]*node
	// learned says that a summary has grown, so that its callers need another look.
	learned bool
}

func newChecker(pass *analysis.Pass) *checker {
	// Tests capture variables and fake clocks on purpose.
	files := slices.DeleteFunc(slices.Clone(pass.Files), func(file *ast.File) bool {
		return strings.HasSuffix(pass.Fset.File(file.FileStart).Name(), "_test.go")
	})
	c := &checker{
		pass: pass, Info: pass.TypesInfo, syntax: inspector.New(files).Root(), suppressions: readSuppressions(pass.Fset, files),
		bodies: map[*types.Func]inspector.Cursor{}, literals: map[*ast.FuncLit]inspector.Cursor{},
		values: map[*types.Var][]ast.Expr{}, summaries: map[types.Object]*summary{}, ofLiterals: map[*ast.FuncLit]*summary{},
	}
	for at := range c.syntax.Preorder() {
		c.index(at)
	}
	return c
}

func (c *checker) index(at inspector.Cursor) {
	switch n := at.Node().(type) {
	case *ast.FuncDecl:
		if fn, ok := c.Defs[n.Name].(*types.Func); ok && n.Body != nil {
			c.functions, c.bodies[fn] = append(c.functions, fn), at
		}
	case *ast.FuncLit:
		c.literals[n] = at
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			value := n.Rhs[min(i, len(n.Rhs)-1)]
			// A function that is put into a map or slice becomes part of its value.
			if element, ok := target.(*ast.IndexExpr); ok && is[*types.Signature](c.TypeOf(value)) {
				target = element.X
			}
			c.assign(c.variable(target), value)
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Values) > 0 {
				c.assign(c.variable(name), n.Values[min(i, len(n.Values)-1)])
			}
		}
	case *ast.RangeStmt:
		c.assign(c.variable(n.Key), n.X)
		c.assign(c.variable(n.Value), n.X)
	case *ast.CompositeLit:
		t := shape(c.TypeOf(n))
		if pointer, ok := t.(*types.Pointer); ok {
			t = shape(pointer.Elem())
		}
		if fields, ok := t.(*types.Struct); ok {
			for i, element := range n.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok {
					c.assign(c.variable(pair.Key), pair.Value)
				} else {
					c.assign(fields.Field(i).Origin(), element)
				}
			}
		}
	}
}

func (c *checker) assign(v *types.Var, value ast.Expr) {
	if v == nil {
		return
	}
	if c.values[v] == nil {
		c.assigned = append(c.assigned, v)
	}
	c.values[v] = append(c.values[v], value)
}

// object returns what a name or selector stands for, without type arguments, or nil.
func (c *checker) object(e ast.Expr) types.Object {
	var object types.Object
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		object = c.ObjectOf(e)
	case *ast.SelectorExpr:
		object = c.ObjectOf(e.Sel)
	}
	switch object := object.(type) {
	case *types.Var:
		return object.Origin()
	case *types.Func:
		return object.Origin()
	}
	return object
}

func (c *checker) variable(e ast.Expr) *types.Var {
	v, _ := c.object(e).(*types.Var)
	return v
}

// callee returns the function, method, variable or built-in that syntax calls, or nil.
func (c *checker) callee(syntax ast.Node) types.Object {
	if call, ok := syntax.(*ast.CallExpr); ok {
		return typeutil.Callee(c.Info, call)
	}
	return nil
}

func (c *checker) callsBuiltin(syntax ast.Node, oneOf ...string) bool {
	builtin, ok := c.callee(syntax).(*types.Builtin)
	return ok && slices.Contains(oneOf, builtin.Name())
}

func (c *checker) isConversion(call *ast.CallExpr) bool { return c.Types[call.Fun].IsType() }

// receiver returns x if e is the method x.m, or else nil.
func (c *checker) receiver(e ast.Expr) ast.Expr {
	if selector, ok := ast.Unparen(e).(*ast.SelectorExpr); ok {
		if selection := c.Selections[selector]; selection != nil && selection.Kind() == types.MethodVal {
			return selector.X
		}
	}
	return nil
}

// arguments returns what a call passes for one of fn's [operands]: several, if it is variadic.
func (c *checker) arguments(call *ast.CallExpr, fn *types.Func, operand int) []ast.Expr {
	all := call.Args
	if receiver := c.receiver(call.Fun); receiver != nil {
		all = append([]ast.Expr{receiver}, all...)
	}
	switch {
	case operand >= len(all):
		return nil
	case fn.Signature().Variadic() && operand == len(operands(fn.Signature()))-1:
		return all[operand:]
	}
	return all[operand : operand+1]
}

// mentions returns the places inside a piece of syntax that name a variable.
func (c *checker) mentions(inside inspector.Cursor, v *types.Var) (places []inspector.Cursor) {
	for at := range inside.Preorder((*ast.Ident)(nil)) {
		if used, ok := c.Uses[at.Node().(*ast.Ident)].(*types.Var); !ok || used.Origin() != v {
			continue
		}
		if selector, ok := at.Parent().Node().(*ast.SelectorExpr); ok && selector.Sel == at.Node() {
			at = at.Parent()
		}
		places = append(places, at)
	}
	return places
}

// destination returns the variable that the expression is assigned to, or nil.
func (c *checker) destination(at inspector.Cursor) *types.Var {
	switch parent := at.Parent().Node().(type) {
	case *ast.AssignStmt:
		if i := slices.IndexFunc(parent.Rhs, func(e ast.Expr) bool { return e == at.Node() }); i >= 0 {
			return c.variable(parent.Lhs[i])
		}
	case *ast.ValueSpec:
		if i := slices.IndexFunc(parent.Values, func(e ast.Expr) bool { return e == at.Node() }); i >= 0 {
			return c.variable(parent.Names[i])
		}
	}
	return nil
}
