package aggregate

import (
	"fmt"
	"math"
	"sort"

	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func percentiles() []function.Definition {
	return []function.Definition{
		define("histogram_numeric", "expr, nb", "The centres and heights of at most nb bins that sum up the values.", bindHistogram),
		define("median", "expr", "The middle value, or the mean of the two middle values.", bindMedian),
		define("percentile", "col, percentage[, frequency]", "The exact percentile, or an array of them, interpolated between values.", bindPercentile),
		define("percentile_approx approx_percentile", "col, percentage[, accuracy]", "The least value that that share of the values does not exceed.", bindApproximate),
		defineOrdered("percentile_cont", "percentage", "The percentile of the WITHIN GROUP key, interpolated between values.", bindWithinGroup(interpolated)),
		defineOrdered("percentile_disc", "percentage", "The first value of the WITHIN GROUP key that reaches the percentile.", bindWithinGroup(discrete)),
	}
}

// quantiles is a call of one of the percentile functions.
type quantiles struct {
	// arg is the position of the values. frequency, unless zero, is that of their weights.
	arg, frequency int
	descending     bool
	shares         []float64
	// many is set if the result is an array.
	many bool
	find func(out *vector.Vector, s *sample, share float64)
}

// sample is one group's sorted values.
type sample struct {
	values *vector.Vector
	start  int
	size   int64
	// reach, if the values have weights, holds the running total of those.
	reach []int64
}

// row returns where the value of this rank is, counting from 0.
func (s *sample) row(rank int64) int {
	if s.reach == nil {
		return s.start + int(rank)
	}
	return s.start + sort.Search(len(s.reach), func(i int) bool { return s.reach[i] > rank })
}

// nearest returns the row of the first value that the share does not pass.
func (s *sample) nearest(share float64) int {
	return s.row(max(int64(math.Ceil(share*float64(s.size)))-1, 0))
}

func floatAt(v *vector.Vector, row int) float64 {
	switch v.Type.Kind {
	case types.KindFloat:
		return float64(vector.Get[float32](v, row))
	case types.KindDouble:
		return vector.Get[float64](v, row)
	case types.KindDecimal:
		return decimal.Float(vector.Get[vector.Decimal](v, row), v.Type.Scale)
	default:
		return float64(v.Int(row))
	}
}

// appendFloat is the reverse of floatAt. As in Spark, an integer drops the fraction.
func appendFloat(out *vector.Vector, value float64) {
	switch out.Type.Kind {
	case types.KindFloat:
		vector.Append(out, float32(value))
	case types.KindDouble:
		vector.Append(out, value)
	case types.KindDecimal:
		unscaled, _ := decimal.FromFloat(value, out.Type.Scale)
		vector.Append(out, unscaled)
	default:
		out.AppendInt(cast.Truncate(value))
	}
}

func interpolated(out *vector.Vector, s *sample, share float64) {
	position := float64(s.size-1) * share
	below, above := math.Floor(position), math.Ceil(position)
	low, high := floatAt(s.values, s.row(int64(below))), floatAt(s.values, s.row(int64(above)))
	if low != high && below != above {
		low = float64((above-position)*low) + float64((position-below)*high)
	}
	appendFloat(out, low)
}

func discrete(out *vector.Vector, s *sample, share float64) {
	appendFloat(out, floatAt(s.values, s.nearest(share)))
}

func (q *quantiles) readShares(c *function.Call, i int) error {
	wanted := types.Double
	if q.many = c.Args[i].Type.Kind == types.KindArray; q.many {
		wanted = types.Array(types.Double, true)
	}
	shares, err := constantAs(c, i, wanted)
	if err != nil {
		return err
	}
	if shares.IsNull(0) {
		return c.Mismatch("UNEXPECTED_NULL", "the percentage must not be NULL")
	}
	if q.many {
		shares = shares.Children[0]
	}
	for row, share := range vector.Values[float64](shares) {
		if shares.IsNull(row) {
			share = 0
		}
		if !(share >= 0 && share <= 1) {
			return c.Mismatch("VALUE_OUT_OF_RANGE", "the percentage must be from 0 to 1, but is %v", share)
		}
		q.shares = append(q.shares, share)
	}
	return nil
}

func (q quantiles) bind(c *function.Call, arg, result *types.Type, text string) *function.Aggregate {
	s := function.Signature{ArgTypes: anyTypes(c), Type: result, Nullable: true, Text: text}
	if s.ArgTypes[q.arg] = arg; q.many {
		s.Type = types.Array(result, false)
	}
	b := bag{args: []int{q.arg}, columns: []*types.Type{arg}, skipNulls: true}
	if q.frequency != 0 {
		s.ArgTypes[q.frequency] = types.Long
		b.args, b.columns = append(b.args, q.frequency), append(b.columns, types.Long)
	}
	b.finish = func(mem *vector.Arena, c *contents) (*vector.Vector, error) { return q.finish(mem, c, s.Type) }
	return b.bind(s)
}

func (q quantiles) finish(mem *vector.Arena, c *contents, result *types.Type) (*vector.Vector, error) {
	if err := c.sort(mem, 0, function.Direction{Descending: q.descending}); err != nil {
		return nil, err
	}
	out, s := mem.Empty(result), &sample{values: c.columns[0]}
	for group := range c.groups() {
		if s.start, s.size = c.bounds[group], int64(c.bounds[group+1]-c.bounds[group]); q.frequency != 0 {
			if err := s.weigh(c.columns[1]); err != nil {
				return nil, err
			}
		}
		switch {
		case s.size == 0 || len(q.shares) == 0:
			out.AppendNull()
		case q.many:
			for _, share := range q.shares {
				q.find(out.Children[0], s, share)
			}
			out.EndRow()
		default:
			q.find(out, s, q.shares[0])
		}
	}
	return out, nil
}

func (s *sample) weigh(frequencies *vector.Vector) error {
	end := s.start + int(s.size)
	s.reach, s.size = s.reach[:0], 0
	for row := s.start; row < end; row++ {
		if !frequencies.IsNull(row) {
			frequency := frequencies.Int(row)
			if frequency < 0 {
				return fault.IllegalArgument.New("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", "A percentile's frequency cannot be negative, but one is %d.", frequency)
			}
			s.size += frequency
		}
		s.reach = append(s.reach, s.size)
	}
	return nil
}

// bindExact binds a percentile whose result is a double, or an interval.
func (q quantiles) bindExact(c *function.Call, text string) (*function.Aggregate, error) {
	arg, err := c.Expect(q.arg, coerce.Numeric, coerce.AnyYearMonth, coerce.AnyDayTime)
	if err != nil {
		return nil, err
	}
	return q.bind(c, arg, meanType(arg), text), nil
}

func bindMedian(c *function.Call) (*function.Aggregate, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	return quantiles{shares: []float64{0.5}, find: interpolated}.bindExact(c, "")
}

func bindPercentile(c *function.Call) (*function.Aggregate, error) {
	if err := c.Arity(2, 3); err != nil {
		return nil, err
	}
	q, frequency := quantiles{find: interpolated}, "1"
	if len(c.Args) == 3 {
		if _, err := c.Expect(2, coerce.Integral); err != nil {
			return nil, err
		}
		q.frequency, frequency = 2, c.Args[2].Text
	}
	if err := q.readShares(c, 1); err != nil {
		return nil, err
	}
	return q.bindExact(c, fmt.Sprintf("percentile(%s, %s, %s)", c.Args[0].Text, c.Args[1].Text, frequency))
}

func bindWithinGroup(find func(*vector.Vector, *sample, float64)) binder {
	return func(c *function.Call) (*function.Aggregate, error) {
		switch {
		case len(c.Order) == 0:
			return nil, fault.Analysis.New("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING", "`%s` needs WITHIN GROUP (ORDER BY …).", c.Name)
		case len(c.Order) > 1:
			return nil, wrongOrderings(c, 1)
		}
		if err := c.Arity(2, 2); err != nil {
			return nil, err
		}
		q := quantiles{arg: 1, descending: c.Order[0].Descending, find: find}
		if err := q.readShares(c, 0); err != nil {
			return nil, err
		}
		return q.bindExact(c, c.Name+"("+c.Args[0].Text+")"+withinGroup(c.Args[1].Text, q.descending))
	}
}

// bindApproximate gives the exact answer, which meets any accuracy.
func bindApproximate(c *function.Call) (*function.Aggregate, error) {
	if err := c.Arity(2, 3); err != nil {
		return nil, err
	}
	arg, err := measurable(c)
	if err != nil {
		return nil, err
	}
	accuracy := "10000"
	if len(c.Args) == 3 {
		if _, err := constantBetween(c, 2, 1, math.MaxInt32); err != nil {
			return nil, err
		}
		accuracy = c.Args[2].Text
	}
	q := quantiles{find: func(out *vector.Vector, s *sample, share float64) { out.AppendRow(s.values, s.nearest(share)) }}
	if err := q.readShares(c, 1); err != nil {
		return nil, err
	}
	return q.bind(c, arg, arg, fmt.Sprintf("%s(%s, %s, %s)", c.Name, c.Args[0].Text, c.Args[1].Text, accuracy)), nil
}

// measurable returns the type of a first argument whose values lie on a line.
func measurable(c *function.Call) (*types.Type, error) {
	return c.Expect(0, coerce.Numeric, types.Date, types.Timestamp, types.TimestampNTZ, coerce.AnyYearMonth, coerce.AnyDayTime)
}
