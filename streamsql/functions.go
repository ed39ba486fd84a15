package streamsql

import (
	"errors"
	"fmt"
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
	return addFunction[struct{ A A }](c, name, fn != nil, func(l *calls, results *[expr.Lanes]R) func([]expr.Lane) error {
		as := argument[A](l, 0)
		return func(lanes []expr.Lane) (err error) {
			for l.at = 0; l.at < len(lanes); l.at++ {
				lane := lanes[l.at]
				if results[lane], err = fn(as[lane]); err != nil {
					break
				}
			}
			return err
		}
	})
}

// AddFunction2 is [AddFunction] with two arguments.
func AddFunction2[A, B, R any](c *Catalog, name string, fn func(A, B) (R, error)) error {
	type params struct {
		A A
		B B
	}
	return addFunction[params](c, name, fn != nil, func(l *calls, results *[expr.Lanes]R) func([]expr.Lane) error {
		as, bs := argument[A](l, 0), argument[B](l, 1)
		return func(lanes []expr.Lane) (err error) {
			for l.at = 0; l.at < len(lanes); l.at++ {
				lane := lanes[l.at]
				if results[lane], err = fn(as[lane], bs[lane]); err != nil {
					break
				}
			}
			return err
		}
	})
}

// AddFunction3 is [AddFunction] with three arguments.
func AddFunction3[A, B, C, R any](c *Catalog, name string, fn func(A, B, C) (R, error)) error {
	type params struct {
		A A
		B B
		C C
	}
	return addFunction[params](c, name, fn != nil, func(l *calls, results *[expr.Lanes]R) func([]expr.Lane) error {
		as, bs, cs := argument[A](l, 0), argument[B](l, 1), argument[C](l, 2)
		return func(lanes []expr.Lane) (err error) {
			for l.at = 0; l.at < len(lanes); l.at++ {
				lane := lanes[l.at]
				if results[lane], err = fn(as[lane], bs[lane], cs[lane]); err != nil {
					break
				}
			}
			return err
		}
	})
}

// addFunction takes a struct of the parameters' types. open returns a task's loop, which stops at a call that fails.
func addFunction[Params, R any](c *Catalog, name string, exists bool, open func(*calls, *[expr.Lanes]R) func([]expr.Lane) error) (err error) {
	defer within("function", name, &err)
	params, paramsErr := goval.For[Params]()
	result, resultErr := goval.For[R]()
	functions := c.session().Catalog.Functions
	if _, taken := functions[strings.ToUpper(name)]; taken || name == "" || !exists {
		return errors.New("it is nil, or its name is empty or taken")
	}
	if err := errors.Join(paramsErr, resultErr); err != nil {
		return err
	}
	f := expr.Function{Result: result.Type, Open: func(m *expr.Machine, in []*expr.Vector, out *expr.Vector) func([]expr.Lane) {
		l := &calls{name: name, m: m, params: params.Fields, in: in, out: out}
		results := goval.Elements[R](out)
		if results == nil {
			var records *goval.Records
			records, results = goval.NewRecords[R]()
			l.loadResults = goval.Field{Codec: result, Name: "the result of " + name}.Loader(m, records, out)
		}
		l.loop = open(l, results)
		return l.run
	}}
	for _, param := range params.Fields {
		f.Params = append(f.Params, param.Type)
	}
	functions[strings.ToUpper(name)] = f
	return nil
}

// calls runs a Go function over one task's vectors. It converts only the values whose Go type is not their vector's.
type calls struct {
	name   string
	m      *expr.Machine
	params []goval.Field
	in     []*expr.Vector
	out    *expr.Vector

	storeArgs   []func([]expr.Lane)
	loop        func([]expr.Lane) error
	loadResults func([]expr.Lane)
	// at is the loop's place among its lanes.
	at   int
	room expr.Selection
}

// argument returns where a loop finds the values of a parameter.
func argument[A any](l *calls, place int) *[expr.Lanes]A {
	if values := goval.Elements[A](l.in[place]); values != nil {
		return values
	}
	records, values := goval.NewRecords[A]()
	store := goval.Field{Codec: l.params[place].Codec, Name: fmt.Sprintf("argument %d of %s", place+1, l.name)}.Storer(l.m, records, l.in[place])
	l.storeArgs = append(l.storeArgs, func(lanes []expr.Lane) {
		clear(values[:int(lanes[len(lanes)-1])+1])
		store(lanes)
	})
	return values
}

func (l *calls) run(lanes []expr.Lane) {
	m, called := l.m, lanes
	for i, param := range l.params {
		if !param.Nullable {
			called = l.room.Known(l.in[i], called)
		}
	}
	for i := 0; i < len(l.storeArgs) && len(called) > 0; i++ {
		l.storeArgs[i](called)
	}
	if m.Failed() {
		called = slices.DeleteFunc(append(l.room[:0], called...), func(lane expr.Lane) bool { return m.Err(lane) != nil })
	}
	for rest := called; len(rest) > 0; rest = rest[min(l.at+1, len(rest)):] {
		if err := l.try(rest); err != nil {
			m.Fail(rest[l.at], fmt.Errorf("function %s: %w", l.name, err))
		}
	}
	l.out.Null = [expr.Lanes]bool{}
	if l.loadResults != nil {
		l.loadResults(called)
	}
	for i := 0; i < len(lanes) && (len(called) < len(lanes) || m.Failed()); i++ {
		_, wasCalled := slices.BinarySearch(called, lanes[i])
		l.out.Null[lanes[i]] = l.out.Null[lanes[i]] || !wasCalled || m.Err(lanes[i]) != nil
	}
}

func (l *calls) try(lanes []expr.Lane) (err error) {
	defer operator.Catch(&err)
	return l.loop(lanes)
}
