package main

import (
	"errors"
	"go/types"
	"io/fs"
	"iter"
	"os"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
)

// An api is what users are promised: the top-level names that their docs show, the types
// that those lead to, and the constants of these types.
type api struct {
	module  string
	names   map[string]map[string]bool // by import path
	visited map[*types.TypeParam]bool
}

var (
	// The first release had no folder for the pages of contributors.
	contributorPage = regexp.MustCompile(`^docs/(internals/|(architecture|simulator|formats|nexmark|experiments|comparison)\.md)`)
	codeSpan        = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	dottedName      = regexp.MustCompile(`[\w./]+`)
)

func load(dir string) (*api, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		return nil, errors.New(dir + " does not build")
	}
	pages, err := userPages(os.DirFS(dir))
	a := &api{module: loaded[0].Module.Path, names: map[string]map[string]bool{}, visited: map[*types.TypeParam]bool{}}
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			for _, page := range pages {
				a.addShown(p.Types, page)
			}
		}
	}
	for _, p := range loaded {
		a.addConstants(p.Types)
	}
	return a, err
}

// userPages returns the names in the code of each page.
func userPages(tree fs.FS) (pages [][]string, err error) {
	err = fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		isPage := path == "README.md" || strings.HasPrefix(path, "docs/") && strings.HasSuffix(path, ".md")
		if err != nil || !isPage || contributorPage.MatchString(path) {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		pages = append(pages, dottedName.FindAllString(strings.Join(codeSpan.FindAllString(string(text), -1), " "), -1))
		return err
	})
	return pages, err
}

// addShown takes a bare name for a package's only on a page that qualifies another with it.
func (a *api) addShown(pkg *types.Package, page []string) {
	var shown []types.Object
	named := false
	for _, word := range page {
		word, qualified := strings.CutPrefix(word, pkg.Name()+".")
		word, _, _ = strings.Cut(word, ".")
		object := pkg.Scope().Lookup(word)
		if object != nil && object.Exported() {
			shown, named = append(shown, object), named || qualified
		}
	}
	if named {
		for _, object := range shown {
			a.addTypesIn(object.Type())
			a.add(object)
		}
	}
}

func (a *api) addConstants(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		if constant, is := pkg.Scope().Lookup(name).(*types.Const); is && constant.Exported() {
			if t, is := types.Unalias(constant.Type()).(*types.Named); is && a.names[t.Obj().Pkg().Path()][t.Obj().Name()] {
				a.add(constant)
			}
		}
	}
}

// add reports whether the object is of the module, and new.
func (a *api) add(object types.Object) bool {
	if object.Pkg() == nil {
		return false
	}
	path := object.Pkg().Path()
	if !strings.HasPrefix(path+"/", a.module+"/") || a.names[path][object.Name()] {
		return false
	}
	if a.names[path] == nil {
		a.names[path] = map[string]bool{}
	}
	a.names[path][object.Name()] = true
	return true
}

func (a *api) addTypesIn(t types.Type) {
	switch t := t.(type) {
	case *types.Alias:
		a.add(t.Obj())
		a.addTypesIn(t.Rhs())
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			a.addTypesIn(argument)
		}
		if a.add(t.Obj()) {
			a.addTypesIn(t.Underlying())
			a.addMethods(t.Methods())
		}
	case *types.TypeParam:
		if !a.visited[t] { // A constraint can mention its own parameter.
			a.visited[t] = true
			a.addTypesIn(t.Constraint())
		}
	case *types.Interface:
		a.addMethods(t.Methods())
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() || field.Embedded() {
				a.addTypesIn(field.Type())
			}
		}
	case *types.Signature:
		a.addTypesIn(t.Params())
		a.addTypesIn(t.Results())
	case *types.Tuple:
		for variable := range t.Variables() {
			a.addTypesIn(variable.Type())
		}
	case *types.Map:
		a.addTypesIn(t.Key())
		a.addTypesIn(t.Elem())
	case interface{ Elem() types.Type }:
		a.addTypesIn(t.Elem())
	}
}

func (a *api) addMethods(methods iter.Seq[*types.Func]) {
	for method := range methods {
		if method.Exported() {
			a.addTypesIn(method.Type())
		}
	}
}
