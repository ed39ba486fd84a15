package expr

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

func arithmetic(op string, args []*Expr) (*Expr, error) {
	if args[0].Type.Kind >= types.Date || args[1].Type.Kind >= types.Date {
		return timeArithmetic(op, args[0], args[1])
	}
	t, err := CommonType(args)
	if t.Kind == types.Null {
		t = types.Of(types.Int)
	}
	switch {
	case err != nil || !t.IsNumber():
		return nil, mismatch(op, args)
	case t.Kind == types.Decimal:
		return decimalArithmetic(op, args, t)
	}
	if args, err = convertAll(args, t); err != nil {
		return nil, err
	}
	if t.Kind == types.Double {
		return strictly(op, t, floatKernel(op[0]), args...)
	}
	if (op == "/" || op == "%") && args[1].IsKnown() && row.Int(args[1].Value) > 1 {
		return strictly(op, t, dividingBy(uint64(row.Int(args[1].Value)), op == "%"), args...)
	}
	return strictly(op, t, integerKernel(op[0], t), args...)
}

// dividingBy multiplies by the reciprocal, which is quicker. Rounded up to 64 bits, that is exact for
// magnitudes of 63; see Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
//
//go:noinline
func dividingBy(divisor uint64, wantsRest bool) kernel {
	shift := bits.Len64(divisor-1) - 1
	reciprocal, _ := bits.Div64(1<<shift, 0, divisor)
	return func(_ *Machine, args []node, out *Vector) func([]Lane) {
		as, results := args[0].Ints, out.Ints
		return func(lanes []Lane) {
			if wantsRest {
				for _, lane := range lanes {
					results[lane] = as[lane] - quotient(as[lane], reciprocal+1, shift)*int64(divisor)
				}
				return
			}
			for _, lane := range lanes {
				results[lane] = quotient(as[lane], reciprocal+1, shift)
			}
		}
	}
}

func quotient(a int64, reciprocal uint64, shift int) int64 {
	sign := a >> 63
	n, _ := bits.Mul64(uint64(a^sign-sign), reciprocal)
	return int64(n>>(shift&63)) ^ sign - sign
}

func overflow(op string, t types.Type) error {
	return fmt.Errorf("the result of %s does not fit %s", op, t)
}

func integerKernel(op byte, t types.Type) kernel {
	least, most := t.Range()
	tooLarge := overflow(string(op), t)
	return func(m *Machine, args []node, out *Vector) func([]Lane) {
		as, bs, results := args[0].Ints, args[1].Ints, out.Ints
		return func(lanes []Lane) {
			for _, lane := range lanes {
				a, b, n, ok := as[lane], bs[lane], int64(0), true
				switch {
				case op == '+':
					n = a + b
					ok = (n > a) == (b > 0)
				case op == '-':
					n = a - b
					ok = (n < a) == (b > 0)
				case op == '*':
					n, ok = decimal.Product(a, b).Int64()
				case b == 0:
					m.fail(out, lane, errDivision)
				case op == '/':
					n, ok = a/b, a != math.MinInt64 || b != -1
				default:
					n = a % b
				}
				results[lane] = n
				if !ok || n < least || n > most {
					m.fail(out, lane, tooLarge)
				}
			}
		}
	}
}

func floatKernel(op byte) kernel {
	return binary(func(_ *Machine, a, b float64) (float64, error) {
		switch op {
		case '+':
			return a + b, nil
		case '-':
			return a - b, nil
		case '*':
			return a * b, nil
		case '/':
			if b == 0 {
				b = 0 // A row has no -0, so the result must not depend on whether this came through one.
			}
			return a / b, nil
		}
		return math.Mod(a, b), nil
	})
}

// bounded gives up digits after the point, down to six, for those before it.
func bounded(precision, scale int) types.Type {
	if precision > decimal.MaxDigits {
		scale = max(decimal.MaxDigits-(precision-scale), min(scale, 6))
	}
	return types.DecimalOf(precision, scale)
}

// decimalResult is the type that Flink gives.
func decimalResult(op string, a, b types.Type) types.Type {
	scale, aWhole, bWhole := max(a.Scale, b.Scale), a.Precision-a.Scale, b.Precision-b.Scale
	switch op {
	case "+", "-":
		return bounded(max(aWhole, bWhole)+scale+1, scale)
	case "*":
		return bounded(a.Precision+b.Precision+1, a.Scale+b.Scale)
	case "/":
		scale = max(6, a.Scale+b.Precision+1)
		return bounded(aWhole+b.Scale+scale, scale)
	}
	return bounded(min(aWhole, bWhole)+scale, scale)
}

func decimalArithmetic(op string, args []*Expr, common types.Type) (_ *Expr, err error) {
	operands := make([]*Expr, 2)
	for i, arg := range args {
		to := common
		if arg.Type.Kind != types.Null {
			to = arg.Type.AsDecimal()
		}
		if operands[i], err = Convert(arg, to); err != nil {
			return nil, err
		}
	}
	t, adds := decimalResult(op, operands[0].Type, operands[1].Type), op == "+" || op == "-"
	// A sum that keeps all digits after the point needs no more than 128 bits.
	exactSum := adds && t.Scale == common.Scale
	if exactSum {
		if operands, err = convertAll(args, common); err != nil {
			return nil, err
		}
	}
	a, b := operands[0].Type, operands[1].Type
	tooLarge := overflow(op, t)
	return strictly(op, t, binary(func(m *Machine, x, y decimal.Int) (n decimal.Int, _ error) {
		ok, one := true, decimal.Of(1)
		if op == "-" {
			y = y.Neg()
		}
		switch {
		case exactSum:
			sum, wraps := x.Add(y)
			n, ok = sum, wraps == 0
		case adds:
			n, ok = m.calculator.Sum(x, y, b.Scale-a.Scale, common.Scale-t.Scale)
		case op == "*":
			n, ok = m.calculator.Ratio(x, y, t.Scale-a.Scale-b.Scale, one, decimal.HalfUp)
		case y == decimal.Int{}:
			return n, errDivision
		case op == "/":
			n, ok = m.calculator.Ratio(x, one, t.Scale-a.Scale+b.Scale, y, decimal.HalfUp)
		default:
			n = m.calculator.Remainder(x, y, b.Scale-a.Scale)
		}
		if !ok || !n.Fits(t.Precision) {
			return n, tooLarge
		}
		return n, nil
	}), operands...)
}

// signed is ABS, SIGN, or the minus or plus before an operand.
func signed(name string, arg *Expr) (*Expr, error) {
	t := arg.Type
	tooLarge := overflow(name, t)
	switch {
	case !t.IsNumber() && t.Kind != types.Null && (name == "SIGN" || t.Kind != types.Interval && t.Kind != types.Months):
		return nil, mismatch(name, []*Expr{arg})
	case name == "+" || t.Kind == types.Null:
		return arg, nil
	case name == "SIGN":
		var m macro
		number := func(n int64) *Expr { return Int(types.Of(types.TinyInt), n) }
		e := m.call("CASE", m.call(">", arg, number(0)), number(1), m.call("<", arg, number(0)), number(-1), arg)
		return e, m.err
	case t.Kind == types.Double && name == "ABS":
		return strictly(name, t, pure(math.Abs), arg)
	case t.Kind == types.Double:
		return strictly(name, t, pure(func(f float64) float64 { return -f }), arg)
	case t.Kind == types.Decimal && name == "ABS":
		return strictly(name, t, pure(decimal.Int.Abs), arg)
	case t.Kind == types.Decimal:
		return strictly(name, t, pure(decimal.Int.Neg), arg)
	}
	least, _ := t.Range()
	return strictly(name, t, unary(func(_ *Machine, n int64) (int64, error) {
		switch {
		case n == least:
			return 0, tooLarge
		case name == "ABS" && n > 0:
			return n, nil
		}
		return -n, nil
	}), arg)
}

// round is ROUND, TRUNCATE, FLOOR or CEIL.
func round(name string, rounding decimal.Rounding, args []*Expr) (*Expr, error) {
	arg, digits := args[0], 0
	if len(args) > 1 {
		if !args[1].IsKnown() || !args[1].Type.IsInteger() || max(row.Int(args[1].Value), -(row.Int(args[1].Value)+1)) > decimal.MaxDigits {
			return nil, errors.New("the number of digits must be a constant from -38 to 38")
		}
		digits = int(row.Int(args[1].Value))
	}
	t := arg.Type
	switch {
	case t.Kind == types.Null, t.IsInteger() && digits >= 0, t.Kind == types.Decimal && digits >= t.Scale:
		return arg, nil
	case !t.IsNumber():
		return nil, mismatch(name, args)
	case t.Kind == types.Double:
		return strictly(name, t, roundFloats(rounding, digits), args...)
	}
	exact, err := Convert(arg, t.AsDecimal())
	if err != nil {
		return nil, err
	}
	scale := max(digits, 0)
	result := types.DecimalOf(exact.Type.Precision-t.Scale+scale+1, scale)
	tooLarge := overflow(name, result)
	rounded, err := strictly(name, result, unary(func(m *Machine, n decimal.Int) (decimal.Int, error) {
		n, _ = m.calculator.Shift(n, digits-t.Scale, rounding)
		if n, ok := m.calculator.Shift(n, scale-digits, rounding); ok && n.Fits(result.Precision) {
			return n, nil
		}
		return n, tooLarge
	}), append([]*Expr{exact}, args[1:]...)...)
	if err != nil || t.Kind == types.Decimal {
		return rounded, err
	}
	return Cast(rounded, t, false)
}

func roundFloats(rounding decimal.Rounding, digits int) kernel {
	whole := [...]func(float64) float64{decimal.HalfUp: math.Round, decimal.Down: math.Trunc, decimal.Floor: math.Floor, decimal.Ceiling: math.Ceil}[rounding]
	// Scaling by the exponent keeps 1.005 a tie, which multiplying by 100 would not.
	scaled := func(m *Machine, f float64, by int) float64 {
		m.scratch = strconv.AppendInt(append(strconv.AppendFloat(m.scratch[:0], f, 'f', -1, 64), 'e'), int64(by), 10)
		f, _ = strconv.ParseFloat(row.Borrow(m.scratch), 64)
		return f
	}
	return unary(func(m *Machine, f float64) (float64, error) {
		if digits == 0 || math.IsNaN(f) || math.Abs(f) > 1e200 {
			return whole(f), nil
		}
		return scaled(m, whole(scaled(m, f, digits)), -digits), nil
	})
}

func pickExtreme(greatest bool) Encoded {
	return func(dst []byte, args string) ([]byte, error) {
		if row.HasNull(args) {
			return dst, noValue{}
		}
		best, rest := row.Cut(args)
		for rest != "" {
			var next string
			next, rest = row.Cut(rest)
			if (next > best) == greatest {
				best = next
			}
		}
		return append(dst, best...), nil
	}
}

func mathematics(name string) []overload {
	double := types.Of(types.Double)
	switch name {
	case "POWER", "POW":
		return []overload{{"dd", double, binary(func(_ *Machine, a, b float64) (float64, error) { return math.Pow(a, b), nil })}}
	case "LOG":
		return []overload{
			{"d", double, pure(math.Log)},
			{"dd", double, binary(func(_ *Machine, base, x float64) (float64, error) { return math.Log(x) / math.Log(base), nil })},
		}
	case "PI":
		return []overload{{"", double, drawing(func(*Machine) float64 { return math.Pi })}}
	}
	f := map[string]func(float64) float64{
		"SQRT": math.Sqrt, "EXP": math.Exp, "LN": math.Log, "LOG10": math.Log10, "LOG2": math.Log2,
		"SIN": math.Sin, "COS": math.Cos, "TAN": math.Tan, "ASIN": math.Asin, "ACOS": math.Acos, "ATAN": math.Atan,
	}[name]
	if f == nil {
		return nil
	}
	return []overload{{"d", double, pure(f)}}
}
