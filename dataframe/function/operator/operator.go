// Package operator holds SQL's operators, and the functions that are operators
// under another name. The hot ones are direct loops, since Go does not inline a
// callback. Start at Definitions.
package operator

import (
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Definitions lists the operators.
func Definitions() []function.Definition {
	define := function.Define
	return []function.Definition{
		define("+", "a, b", "The sum of two numbers or intervals, or a date or timestamp moved on.", arithmetic("+", bindAdd)),
		define("-", "[a, ]b", "The difference of two numbers, intervals or times; a time moved back; or the negative of b.", bindMinus),
		define("*", "a, b", "The product of two numbers, or of an interval and a number.", arithmetic("*", bindMultiply)),
		define("/", "a, b", "The quotient, with its fraction.", arithmetic("/", bindDivide)),
		define("% mod", "a, b", "The remainder of a / b, with the sign of a.", arithmetic("%", operation.onNumbers)),
		define("div", "a, b", "The whole part of a / b, as a BIGINT.", arithmetic("div", bindWholeDivide)),
		define("pmod", "a, b", "The remainder of a / b, made positive.", arithmetic("", operation.onNumbers)),
		define("try_add", "a, b", "a + b, or NULL on overflow.", try("+", bindAdd)),
		define("try_subtract", "a, b", "a - b, or NULL on overflow.", try("-", bindSubtract)),
		define("try_multiply", "a, b", "a * b, or NULL on overflow.", try("*", bindMultiply)),
		define("try_divide", "a, b", "a / b, or NULL on overflow or division by zero.", try("/", bindDivide)),
		define("try_mod", "a, b", "a % b, or NULL on division by zero.", try("%", operation.onNumbers)),
		define("negative", "a", "The number or interval with its sign reversed.", bindNegative),
		define("positive", "a", "The number or interval itself.", function.Named(around("(+ ", ")"), bindPositive)),
		define("abs", "a", "The number or interval without its sign.", bindAbs),

		define("&", "a, b", "The bits set in both integers.", arithmetic("&", bindBitwise)),
		define("|", "a, b", "The bits set in either integer.", arithmetic("|", bindBitwise)),
		define("^", "a, b", "The bits set in just one of the integers.", arithmetic("^", bindBitwise)),
		define("~", "a", "The integer with every bit flipped.", function.Named(around("~", ""), bindComplement)),
		define("<< shiftleft", "a, bits", "The integer shifted left.", shift("<<")),
		define(">> shiftright", "a, bits", "The integer shifted right, keeping its sign.", shift(">>")),
		define(">>> shiftrightunsigned", "a, bits", "The integer shifted right, with zeros coming in.", shift(">>>")),

		define("=", "a, b", "Whether a equals b. NaN equals NaN.", comparison("=", equal)),
		define("<=> equal_null", "a, b", "Whether a equals b, or both are NULL.", bindNullSafeEqual),
		define("<", "a, b", "Whether a is less than b. NaN is above every number.", comparison("<", less)),
		define("<=", "a, b", "Whether a is at most b.", comparison("<=", less|equal)),
		define(">", "a, b", "Whether a is greater than b.", comparison(">", greater)),
		define(">=", "a, b", "Whether a is at least b.", comparison(">=", greater|equal)),
		define("in", "value, item, …", "Whether the value equals any item.", bindIn),
		define("greatest", "a, b, …", "The largest argument that is not NULL.", extreme(greater)),
		define("least", "a, b, …", "The smallest argument that is not NULL.", extreme(less)),

		define("not", "a", "The opposite of a boolean.", function.Named(around("(NOT ", ")"), bindNot)),
		define("isnull", "a", "Whether a is NULL.", function.Named(around("(", " IS NULL)"), nullTest(true))),
		define("isnotnull", "a", "Whether a is not NULL.", function.Named(around("(", " IS NOT NULL)"), nullTest(false))),
		define("isnan", "a", "Whether a is NaN.", bindIsNaN),
		define("nanvl", "a, fallback", "a, or the fallback if a is NaN.", bindNaNValue),
	}
}

type (
	integer interface{ int8 | int16 | int32 | int64 }
	number  interface{ integer | float32 | float64 }
)

func around(before, after string) func(*function.Call) string {
	return func(c *function.Call) string { return before + c.Args[0].Text + after }
}

// infix returns the generated name of a call, if it was written with the symbol.
func infix(c *function.Call, symbol string) string {
	if c.Name != symbol {
		return ""
	}
	return "(" + c.Args[0].Text + " " + symbol + " " + c.Args[1].Text + ")"
}

func differentTypes(c *function.Call) error {
	return c.Mismatch("BINARY_OP_DIFF_TYPES", "the two sides have the incompatible types %s and %s", c.Args[0].Type.SQL(), c.Args[1].Type.SQL())
}

// values returns the values of a flat vector, or the one value of a constant.
// The loops tell the two apart by length.
func values[T vector.Fixed](v *vector.Vector) []T {
	if v.IsFlat() {
		return vector.Values[T](v)
	}
	return vector.Values[T](v.Dict)[:1]
}

// pairwise is the body for a loop that cannot fail. The loop gets a whole x, and
// a y that is whole or a single value.
func pairwise[T vector.Fixed](commutes bool, loop func(out, x, y []T)) function.Body {
	return function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		x, y := in.Args[0], in.Args[1]
		if commutes && x.IsConstant() {
			x, y = y, x
		}
		out := in.Result(result)
		loop(vector.Values[T](out), vector.Values[T](in.Mem.Flat(x)), values[T](y))
		return out, nil
	})
}
