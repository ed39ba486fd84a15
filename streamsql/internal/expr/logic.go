package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// connective is AND or OR. An operand runs only in the lanes that those before it have left open.
func connective(name string, args []*Expr) (*Expr, error) {
	args, err := convertAll(args, boolean())
	if err != nil {
		return nil, err
	}
	decisive := truth(name == "OR")
	return specially(name, boolean(), func(_ *Machine, args []node, out *Vector) func([]Lane) {
		undecided := new(Selection)
		return func(lanes []Lane) {
			out.Null = [Lanes]bool{}
			for _, lane := range lanes {
				out.Ints[lane] = decisive
			}
			for _, arg := range args {
				arg.eval(lanes)
				lanes = undecided.unless(arg.Vector, decisive, lanes)
			}
			for _, lane := range lanes {
				out.Ints[lane] = 1 - decisive
			}
			for _, arg := range args {
				for i, nulls := 0, arg.MayHaveNulls(); nulls && i < len(lanes); i++ {
					out.Null[lanes[i]] = out.Null[lanes[i]] || arg.Null[lanes[i]]
				}
			}
		}
	}, args...)
}

// test is IS NULL, IS TRUE or IS FALSE.
func test(name string, operand *Expr) (_ *Expr, err error) {
	isNull, wanted := name == "IS NULL", truth(name == "IS TRUE")
	if !isNull {
		if operand, err = Convert(operand, boolean()); err != nil {
			return nil, err
		}
	}
	return specially(name, boolean(), func(_ *Machine, args []node, out *Vector) func([]Lane) {
		arg := args[0]
		return func(lanes []Lane) {
			arg.eval(lanes)
			for _, lane := range lanes {
				out.Ints[lane] = truth(arg.Null[lane] == isNull && (isNull || arg.Ints[lane] == wanted))
			}
		}
	}, operand)
}

// choice is CASE, whose arguments are conditions and results in turn, and then the default.
func choice(args []*Expr) (*Expr, error) {
	args = slices.Clone(args)
	results := []*Expr{args[len(args)-1]}
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	t, err := CommonType(results)
	for i := 0; i < len(args) && err == nil; i++ {
		if i%2 == 0 && i < len(args)-1 {
			args[i], err = Convert(args[i], boolean())
		} else {
			args[i], err = Convert(args[i], t)
		}
	}
	if err != nil {
		return nil, err
	}
	return specially("CASE", t, func(_ *Machine, args []node, out *Vector) func([]Lane) {
		open, room := new(Selection), new(Selection)
		return func(lanes []Lane) {
			for i := 0; i+1 < len(args); i += 2 {
				args[i].eval(lanes)
				chosen := room.Where(args[i].Vector, 1, lanes)
				lanes = open.unless(args[i].Vector, 1, lanes)
				args[i+1].eval(chosen)
				out.take(args[i+1].Vector, chosen)
			}
			args[len(args)-1].eval(lanes)
			out.take(args[len(args)-1].Vector, lanes)
		}
	}, args...)
}

func coalesce(args []*Expr) (*Expr, error) {
	args, err := Unify(args)
	if err != nil {
		return nil, err
	}
	return specially("COALESCE", args[0].Type, func(_ *Machine, args []node, out *Vector) func([]Lane) {
		open := make([]Lane, 0, Lanes)
		return func(lanes []Lane) {
			open = append(open[:0], lanes...)
			for _, arg := range args {
				arg.eval(open)
				out.take(arg.Vector, open)
				open = slices.DeleteFunc(open, func(lane Lane) bool { return !arg.Null[lane] })
			}
		}
	}, args...)
}

// compareFloats orders as the encoding does, with NaN equal to itself and above all else.
func compareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

func comparison(name string, args []*Expr) (*Expr, error) {
	if a, b := args[0], args[1]; (name == "=" || name == "<>") && a.Type.Kind == types.Row && b.Type.Kind == types.Row && len(a.Type.Fields) == len(b.Type.Fields) {
		return compareRows(name, a, b)
	}
	args, err := toCompare(args)
	if err != nil {
		return nil, err
	}
	outcomes := [3]int64{truth(strings.Contains(name, "<")), truth(strings.Contains(name, "=")), truth(strings.Contains(name, ">"))}
	var k kernel
	switch args[0].Type.Kind {
	case types.Double:
		k = comparing(outcomes, compareFloats)
	case types.Decimal:
		k = comparing(outcomes, decimal.Compare)
	case types.String, types.Bytes:
		k = comparing(outcomes, strings.Compare)
		if outcomes[0] == outcomes[2] {
			k = equalTexts(outcomes[1] == 1)
		}
	default:
		k = comparingIntegers(outcomes)
	}
	return strictly(name, boolean(), k, args...)
}

// compareRows goes field by field, so a NULL leaves the outcome open unless another pair differs.
func compareRows(name string, a, b *Expr) (*Expr, error) {
	if a.Volatile || b.Volatile {
		return nil, errors.New("comparing a ROW with the clock or a random value is not supported; compute that in a subquery")
	}
	var m macro
	field := func(of *Expr, place int) (e *Expr) {
		if of.Name == "ROW" {
			return of.Args[place]
		}
		if m.err == nil {
			e, m.err = Field(of, place)
		}
		return e
	}
	var pairs []*Expr
	for place := range a.Type.Fields {
		pairs = append(pairs, m.call(name, field(a, place), field(b, place)))
	}
	result := m.call(map[string]string{"=": "AND", "<>": "OR"}[name], pairs...)
	return result, m.err
}

func comparing[T element](outcomes [3]int64, compare func(a, b T) int) kernel {
	return func(_ *Machine, args []node, out *Vector) func([]Lane) {
		a, b := elements[T](args[0].Vector), elements[T](args[1].Vector)
		return func(lanes []Lane) {
			for _, lane := range lanes {
				out.Ints[lane] = outcomes[compare(a[lane], b[lane])+1]
			}
		}
	}
}

//go:noinline
func comparingIntegers(outcomes [3]int64) kernel {
	return func(_ *Machine, args []node, out *Vector) func([]Lane) {
		a, b, results := args[0].Ints, args[1].Ints, out.Ints
		return func(lanes []Lane) {
			for _, lane := range lanes {
				results[lane] = outcomes[1+truth(a[lane] > b[lane])-truth(a[lane] < b[lane])]
			}
		}
	}
}

// equalTexts first picks the lanes whose texts have one length, in a loop without a branch to guess.
//
//go:noinline
func equalTexts(wanted bool) kernel {
	return func(_ *Machine, args []node, out *Vector) func([]Lane) {
		a, b, results, alike := args[0].Texts, args[1].Texts, out.Ints, new(Selection)
		return func(lanes []Lane) {
			n, unequal := 0, truth(!wanted)
			for _, lane := range lanes {
				results[lane], alike[Lane(n)] = unequal, lane
				n += int(truth(len(a[lane]) == len(b[lane])))
			}
			for _, lane := range alike[:n] {
				results[lane] = truth(a[lane] == b[lane]) ^ unequal
			}
		}
	}
}

// toCompare is Unify for two operands, of which a text constant may spell a time.
func toCompare(args []*Expr) (_ []*Expr, err error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.Type.IsNested() {
			return nil, fmt.Errorf("comparing values of %s is not supported", arg.Type)
		}
		if arg.IsKnown() && arg.Type.Kind == types.String && args[1-i].Type.IsTime() {
			if args[i], err = Cast(arg, types.TimestampOf(types.MaxTimePrecision), false); err != nil {
				return nil, err
			}
			if args[i].Value == "" {
				return nil, fmt.Errorf("%s is no date or time", arg)
			}
		}
	}
	common, err := CommonType(args)
	for i := 0; i < len(args) && err == nil; i++ {
		if own := args[i].Type.AsDecimal(); common.Kind == types.Decimal && own.Precision-own.Scale > common.Precision-common.Scale {
			args[i], err = clamped(args[i], common)
		} else {
			args[i], err = Convert(args[i], common)
		}
	}
	return args, err
}

// clamped converts an exact number for a comparison, in which one that does not fit is still the larger.
func clamped(e *Expr, to types.Type) (*Expr, error) {
	e, err := Convert(e, e.Type.AsDecimal())
	if err != nil {
		return nil, err
	}
	shift := to.Scale - e.Type.Scale
	return strictly("CLAMP", to, unary(func(m *Machine, n decimal.Int) (decimal.Int, error) { return m.calculator.Clamp(n, shift), nil }), e)
}

// A macro builds a call from others, and keeps the first error.
type macro struct{ err error }

func (m *macro) call(name string, args ...*Expr) (e *Expr) {
	if m.err == nil {
		e, m.err = Call(name, args...)
	}
	return e
}

// expand returns the calls that a shorthand stands for. All of them use an operand twice.
func expand(name string, args []*Expr) (*Expr, error) {
	if slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Volatile }) {
		return nil, fmt.Errorf("%s of the clock or a random value is not supported; compute that in a subquery", strings.TrimSuffix(name, " OF"))
	}
	var m macro
	result, parts := args[0], []*Expr(nil)
	switch name {
	case "BETWEEN":
		result = m.call("AND", m.call(">=", args[0], args[1]), m.call("<=", args[0], args[2]))
	case "IN":
		for _, item := range args[1:] {
			parts = append(parts, m.call("=", args[0], item))
		}
		result = m.call("OR", parts...)
	case "NULLIF":
		result = m.call("CASE", m.call("=", args...), Null(args[0].Type), args[0])
	case "IS DISTINCT FROM":
		result = m.call("COALESCE", m.call("<>", args...), m.call("<>", m.call("IS NULL", args[0]), m.call("IS NULL", args[1])))
	case "CASE OF":
		parts = slices.Clone(args[:len(args)-1])
		for i := 0; i+1 < len(parts); i += 2 {
			parts[i] = m.call("=", args[len(args)-1], parts[i])
		}
		result = m.call("CASE", parts...)
	}
	return result, m.err
}

// extreme is GREATEST or LEAST.
func extreme(name string, args []*Expr) (*Expr, error) {
	args, err := Unify(args)
	if err != nil {
		return nil, err
	}
	return specially(name, args[0].Type, stateless(pickExtreme(name == "GREATEST")), args...)
}
