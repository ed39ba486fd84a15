package determinism

import (
	"go/ast"
	"go/types"
	"slices"
)

// localName returns "Name", or "Type.Name" for a method.
func localName(object types.Object) string {
	if fn, ok := object.(*types.Func); ok && fn.Signature().Recv() != nil {
		if receiver := named(fn.Signature().Recv().Type()); receiver != nil {
			return receiver.Name() + "." + fn.Name()
		}
		return "interface." + fn.Name()
	}
	return object.Name()
}

func qualifiedName(object types.Object) string { return object.Pkg().Name() + "." + localName(object) }

// named returns the name of T or *T, or nil.
func named(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if n, ok := types.Unalias(t).(*types.Named); ok {
		return n.Obj()
	}
	return nil
}

func isNamed(t types.Type, pkg string, oneOf ...string) bool {
	name := named(t)
	return name != nil && name.Pkg() != nil && name.Pkg().Path() == pkg && slices.Contains(oneOf, name.Name())
}

// shape returns the underlying type, which for a type parameter such as M ~map[K]V is the map.
func shape(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	if parameter, ok := types.Unalias(t).(*types.TypeParam); ok {
		for embedded := range parameter.Underlying().(*types.Interface).EmbeddedTypes() {
			if union, ok := embedded.(*types.Union); ok && union.Len() == 1 {
				return union.Term(0).Type().Underlying()
			}
		}
	}
	return t.Underlying()
}

func is[Shape types.Type](t types.Type) bool {
	_, ok := shape(t).(Shape)
	return ok
}

func isBasic(t types.Type, class types.BasicInfo) bool {
	basic, ok := shape(t).(*types.Basic)
	return ok && basic.Info()&class != 0
}

func isReference(t types.Type) bool {
	return is[*types.Pointer](t) || is[*types.Map](t) || is[*types.Slice](t) || is[*types.Chan](t)
}

// holds reports whether a value of type t is, or has a part, of a type that matches.
func holds(t types.Type, matches func(types.Type) bool) bool {
	var seen []types.Type
	var visit func(types.Type) bool
	visit = func(t types.Type) bool {
		if t == nil || slices.Contains(seen, t) {
			return false
		}
		seen = append(seen, t)
		if matches(t) {
			return true
		}
		switch t := shape(t).(type) {
		case *types.Struct:
			return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return visit(f.Type()) })
		case *types.Map:
			return visit(t.Key()) || visit(t.Elem())
		case interface{ Elem() types.Type }:
			return visit(t.Elem())
		}
		return false
	}
	return visit(t)
}

// isCallable reports a function, or a slice, array or map of them.
func isCallable(t types.Type) bool {
	if container, ok := shape(t).(interface{ Elem() types.Type }); ok {
		t = container.Elem()
	}
	return is[*types.Signature](t)
}

func takesContext(signature *types.Signature) bool {
	return signature.Params().Len() > 0 && isNamed(signature.Params().At(0).Type(), "context", "Context")
}

func isGlobal(v *types.Var) bool { return v.Pkg() != nil && v.Parent() == v.Pkg().Scope() }

func declaredIn(object types.Object, syntax ast.Node) bool {
	return syntax.Pos() <= object.Pos() && object.Pos() < syntax.End()
}

// operands returns a function's receiver, if it has one, and then its parameters.
func operands(signature *types.Signature) []*types.Var {
	all := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		return slices.Insert(all, 0, signature.Recv())
	}
	return all
}
