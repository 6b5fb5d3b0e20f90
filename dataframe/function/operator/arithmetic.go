package operator

import (
	"cmp"
	"slices"

	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// operation is one call of an arithmetic operator.
type operation struct {
	*function.Call
	// symbol is the operator, whatever name was written. It is empty for pmod.
	symbol string
	// try turns every failure into NULL.
	try bool
}

type operationBinder func(operation) (*function.Scalar, error)

func arithmetic(symbol string, bind operationBinder) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		if err := c.Arity(2, 2); err != nil {
			return nil, err
		}
		scalar, err := bind(operation{Call: c, symbol: symbol})
		if err == nil {
			scalar.Text = cmp.Or(scalar.Text, infix(c, symbol))
			scalar.SecondFirst = slices.Contains([]string{"/", "%", "div", ""}, symbol) && (symbol != "/" || !c.Args[0].Type.IsInterval())
		}
		return scalar, err
	}
}

func try(symbol string, bind operationBinder) function.Binder {
	return arithmetic(symbol, func(o operation) (*function.Scalar, error) {
		o.try = true
		scalar, err := bind(o)
		if err != nil {
			return nil, err
		}
		scalar.Nullable, scalar.Text = true, o.Text()
		scalar.Catches = !o.Args[0].Type.IsNumeric() || !o.Args[1].Type.IsNumeric()
		for i, t := range o.Types() {
			if t.Kind == types.KindString && o.Settings.ANSI {
				if err := o.tryCast(scalar, i); err != nil {
					return nil, err
				}
			}
		}
		return scalar, nil
	})
}

// tryCast takes the cast of argument i over from the analyzer, whose cast would fail on bad text.
func (o operation) tryCast(scalar *function.Scalar, i int) error {
	convert, err := cast.Bind(o.Args[i].Type, scalar.ArgTypes[i], cast.Try, o.Settings)
	if err != nil {
		return err
	}
	operate := scalar.NewKernel
	scalar.ArgTypes[i] = nil
	scalar.NewKernel = func() function.Kernel {
		first, second := function.Rearrange(convert.Body(), i).Kernel(convert.Type), operate()
		var next function.Input
		return func(in *function.Input) (_ *vector.Vector, err error) {
			args := append(next.Args[:0], in.Args...)
			if args[i], err = first(in); err != nil {
				return nil, err
			}
			next = *in
			next.Args = args
			return second(&next)
		}
	}
	return nil
}

// checked reports whether integers must not wrap.
func (o operation) checked() bool { return o.try || o.Settings.ANSI }

// raises reports whether overflow and division by zero are errors, not NULLs.
func (o operation) raises() bool { return !o.try && o.Settings.ANSI }

const ansiAdvice = "Use the operator's try_ function to get NULL instead, or set spark.sql.ansi.enabled to false."

func (o operation) overflow(t *types.Type, a, b int64) error {
	if o.try {
		return function.ErrNull
	}
	class := "ARITHMETIC_OVERFLOW"
	if t.Kind < types.KindInt {
		class = "BINARY_ARITHMETIC_OVERFLOW"
	}
	return fault.Arithmetic.New(class, "%d %s %d overflows %s. %s", a, o.symbol, b, t.SQL(), ansiAdvice)
}

func (o operation) zeroDivisor() error {
	switch {
	case !o.raises():
		return function.ErrNull
	case o.symbol == "/" || o.symbol == "div":
		return fault.Arithmetic.New("DIVIDE_BY_ZERO", "Division by zero. %s", ansiAdvice)
	default:
		return fault.Arithmetic.New("REMAINDER_BY_ZERO", "Remainder by zero. %s", ansiAdvice)
	}
}

// common returns the type in which the operands meet, which the operator must
// take. Two NULLs meet in ifNull.
func (o operation) common(ifNull *types.Type, takes func(*types.Type) bool) (*types.Type, error) {
	sides := o.Types()
	for i, t := range sides {
		if t.Kind == types.KindString && !o.Settings.ANSI {
			sides[i] = types.Double
		}
	}
	// Spark casts these operands to one type before it asks whether the operator takes that.
	promoted := sides[0].Kind == types.KindDecimal && sides[1].Kind == types.KindDouble ||
		sides[1].Kind == types.KindDecimal && sides[0].Kind == types.KindDouble ||
		o.Settings.ANSI && (sides[0].Kind == types.KindString || sides[1].Kind == types.KindString)
	switch t, ok := coerce.Common(o.Settings, sides...); {
	case ok && t.Kind == types.KindNull:
		return ifNull, nil
	case ok && takes(t):
		return t, nil
	case ok && (sides[0].Equal(sides[1]) || promoted):
		return nil, o.Mismatch("BINARY_OP_WRONG_TYPE", "the operator does not apply to %s", t.SQL())
	default:
		return nil, differentTypes(o.Call)
	}
}

// onNumbers binds an operator that gives its operands' common type.
func (o operation) onNumbers() (*function.Scalar, error) {
	t, err := o.common(types.Double, (*types.Type).IsNumeric)
	switch {
	case err != nil:
		return nil, err
	// Spark divides an untyped NULL as a double, even by a decimal.
	case t.Kind == types.KindDecimal && (o.symbol != "/" || o.Args[0].Type.Kind != types.KindNull):
		return o.onDecimals(), nil
	case o.symbol == "/":
		t = types.Double
	}
	return o.Scalar(t, o.numberBody(t), t, t), nil
}

func bindAdd(o operation) (*function.Scalar, error) {
	if scalar, err := o.addTime(); scalar != nil || err != nil {
		return scalar, err
	}
	return o.onNumbers()
}

func bindSubtract(o operation) (*function.Scalar, error) {
	if scalar, err := o.subtractTime(); scalar != nil || err != nil {
		return scalar, err
	}
	return o.onNumbers()
}

func bindMultiply(o operation) (*function.Scalar, error) {
	for i, t := range o.Types() {
		if t.IsInterval() {
			return o.scaleInterval(i)
		}
	}
	return o.onNumbers()
}

func bindDivide(o operation) (*function.Scalar, error) {
	if o.Args[0].Type.IsInterval() {
		return o.scaleInterval(0)
	}
	return o.onNumbers()
}

func bindWholeDivide(o operation) (*function.Scalar, error) {
	t, err := o.common(types.Long, func(t *types.Type) bool {
		return t.IsIntegral() || t.Kind == types.KindDecimal || t.IsInterval() && t.Kind != types.KindCalendarInterval
	})
	switch {
	case err != nil:
		return nil, err
	case t.Kind == types.KindDecimal:
		return o.onDecimals(), nil
	case t.Kind == types.KindYearMonthInterval:
		return o.Scalar(types.Long, wholeDivide[int32](o), t, t), nil
	case t.IsIntegral():
		t = types.Long
	}
	return o.Scalar(types.Long, wholeDivide[int64](o), t, t), nil
}
