package streamsql

import (
	"errors"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/goval"
)

// AddFunction names a scalar function, which takes the place of a built-in one of that name.
// It must give the same result for the same argument, every time. If the argument is NULL and
// its Go type cannot hold that, the result is NULL. An error or a panic makes a bad record.
func AddFunction[A, R any](c *Catalog, name string, fn func(A) (R, error)) error {
	type args struct{ A A }
	return addFunction(c, name, fn != nil, func(a *args) (R, error) { return fn(a.A) })
}

// AddFunction2 is [AddFunction] with two arguments.
func AddFunction2[A, B, R any](c *Catalog, name string, fn func(A, B) (R, error)) error {
	type args struct {
		A A
		B B
	}
	return addFunction(c, name, fn != nil, func(a *args) (R, error) { return fn(a.A, a.B) })
}

// AddFunction3 is [AddFunction] with three arguments.
func AddFunction3[A, B, C, R any](c *Catalog, name string, fn func(A, B, C) (R, error)) error {
	type args struct {
		A A
		B B
		C C
	}
	return addFunction(c, name, fn != nil, func(a *args) (R, error) { return fn(a.A, a.B, a.C) })
}

func addFunction[Args, R any](c *Catalog, name string, exists bool, fn func(*Args) (R, error)) (err error) {
	defer within("function", name, &err)
	params, paramsErr := goval.For[Args]()
	result, resultErr := goval.For[R]()
	functions := c.session().Catalog.Functions
	if _, taken := functions[strings.ToUpper(name)]; taken || name == "" || !exists {
		return errors.New("it is nil, or its name is empty or taken")
	}
	if err := errors.Join(paramsErr, resultErr); err != nil {
		return err
	}
	f := expr.Function{Result: result.Type, Open: func(m *expr.Machine, in []*expr.Vector, out *expr.Vector) func([]expr.Lane) {
		argRecords, args := goval.NewRecords[Args]()
		resultRecords, results := goval.NewRecords[R]()
		callAll := func(lanes []expr.Lane) (rest []expr.Lane) {
			done := 0
			if err := callEach(fn, args, results, lanes, &done); err != nil {
				m.Fail(lanes[done], err)
				return lanes[done+1:]
			}
			return nil
		}
		return overVectors(m, params.Fields, argRecords, in, out, goval.Field{Codec: result}.Loader(m, resultRecords, out),
			func(lanes int) { clear(args[:lanes]) }, callAll)
	}}
	for _, param := range params.Fields {
		f.Params = append(f.Params, param.Type)
	}
	functions[strings.ToUpper(name)] = f
	return nil
}

// callEach stops at a call that fails, and counts those before it.
func callEach[Args, R any](fn func(*Args) (R, error), args *[expr.Lanes]Args, results *[expr.Lanes]R, lanes []expr.Lane, done *int) (err error) {
	defer operator.Catch(&err)
	for k, lane := range lanes {
		*done = k
		result, err := fn(&args[lane])
		if err != nil {
			return err
		}
		results[lane] = result
	}
	return nil
}

// overVectors is the part of a function's loop that has no types. callAll stops after a call that fails.
func overVectors(m *expr.Machine, params []goval.Field, args *goval.Records, in []*expr.Vector, out *expr.Vector,
	loadResults func([]expr.Lane), clearArgs func(lanes int), callAll func([]expr.Lane) (rest []expr.Lane),
) func([]expr.Lane) {
	stores, room := make([]func([]expr.Lane), len(params)), new(expr.Selection)
	for i, param := range params {
		stores[i] = param.Storer(m, args, in[i])
	}
	return func(lanes []expr.Lane) {
		called := lanes
		for i, param := range params {
			if !param.Nullable {
				called = room.Known(in[i], called)
			}
		}
		if len(called) > 0 {
			clearArgs(int(called[len(called)-1]) + 1)
		}
		for _, store := range stores {
			store(called)
		}
		if m.Failed() {
			called = slices.DeleteFunc(append(room[:0], called...), func(lane expr.Lane) bool { return m.Err(lane) != nil })
		}
		for rest := called; len(rest) > 0; {
			rest = callAll(rest)
		}
		loadResults(called)
		for i := 0; i < len(lanes) && (len(called) < len(lanes) || m.Failed()); i++ {
			_, wasCalled := slices.BinarySearch(called, lanes[i])
			out.Null[lanes[i]] = out.Null[lanes[i]] || !wasCalled || m.Err(lanes[i]) != nil
		}
	}
}
