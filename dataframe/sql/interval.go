package sql

import (
	"math/big"
	"strings"

	"tarn/dataframe/calendar"
	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// ParseInterval parses a length of time such as "10 minutes" or "interval 1 day 2 hours".
func ParseInterval(text string) (vector.CalendarInterval, error) {
	value, valid := calendar.ParseInterval(text)
	if !valid {
		return value, fault.Analysis.New("CANNOT_PARSE_INTERVAL", "%q is not a length of time. Write amounts and units, as in \"1 hour 30 minutes\".", text)
	}
	return value, nil
}

// fieldHolding returns the interval field that amounts of a unit go into.
func fieldHolding(unit string) (types.Unit, bool) {
	switch strings.TrimSuffix(unit, "S") {
	case "WEEK":
		return types.Day, true
	case "MILLISECOND", "MICROSECOND":
		return types.Second, true
	}
	return fieldOf(unit)
}

// atAmount reports whether a number or a string, then a unit, starts so far ahead.
func (p *parser) atAmount(ahead int) bool {
	if p.peek(ahead).isOneOf("+", "-") {
		ahead++
	}
	_, isUnit := fieldHolding(p.peek(ahead + 1).key)
	return isUnit && (p.peek(ahead).kind == numberToken || p.peek(ahead).kind == stringToken)
}

// atInterval reports whether the next word, INTERVAL, starts a literal and is not a column.
func (p *parser) atInterval() bool { return p.peek(1).kind == stringToken || p.atAmount(1) }

func (p *parser) interval() *syntax.Literal {
	start := p.take()
	if !p.atAmount(0) {
		return p.intervalOfUnits(start, p.stringValue())
	}
	var amounts []string
	for p.atAmount(0) {
		negative := p.acceptOneOf("+", "-") == "-"
		amount := p.source(p.peek(0))
		if t := p.take(); t.kind == stringToken {
			amount = strings.TrimSpace(p.unescape(t))
		}
		unit := p.take()
		if from, found := fieldOf(unit.key); found && amounts == nil && p.accept("TO") {
			return p.intervalOfFields(start, amount, negative, p.intervalRange(unit, from))
		}
		if strings.ContainsFunc(amount, func(c rune) bool { return c >= 'A' }) {
			p.fail(start, "INVALID_TYPED_LITERAL", "Before a unit, an interval takes only a number, not %q.", shorten(amount, 60))
		}
		if rest, wasNegative := strings.CutPrefix(amount, "-"); negative && wasNegative {
			amount = rest
		} else if negative {
			amount = "-" + strings.TrimPrefix(amount, "+")
		}
		amounts = append(amounts, amount, unit.key)
	}
	return p.intervalOfUnits(start, strings.Join(amounts, " "))
}

// intervalOfFields makes the literal INTERVAL '1 02:03' DAY TO MINUTE.
func (p *parser) intervalOfFields(start *token, text string, negative bool, t *types.Type) *syntax.Literal {
	value, valid := calendar.ParseIntervalOf(text, t)
	if !valid {
		p.fail(start, "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING", "%q is not a valid %s.", shorten(text, 60), t.SQL())
	}
	if negative {
		value = -value
	}
	switch {
	case p.settings.Enabled("spark.sql.legacy.interval.enabled") && t.Kind == types.KindYearMonthInterval:
		return literal(types.CalendarInterval, vector.CalendarInterval{Months: int32(value)})
	case p.settings.Enabled("spark.sql.legacy.interval.enabled"):
		return literal(types.CalendarInterval, vector.CalendarInterval{Days: int32(value / calendar.Day), Micros: value % calendar.Day})
	case t.Kind == types.KindYearMonthInterval:
		return literal(t, int32(value))
	}
	return literal(t, value)
}

// intervalOfUnits makes the literal INTERVAL 1 DAY 2 HOURS, whose type spans the units named.
func (p *parser) intervalOfUnits(start *token, text string) *syntax.Literal {
	value, valid := calendar.ParseInterval(text)
	if !valid {
		p.fail(start, "INVALID_TYPED_LITERAL", "%q is not a valid INTERVAL literal. Write amounts and units, as in INTERVAL 1 DAY 2 HOURS.", shorten(text, 60))
		return syntax.Null()
	}
	if p.settings.Enabled("spark.sql.legacy.interval.enabled") {
		return literal(types.CalendarInterval, value)
	}
	from, to := types.Second, types.Year
	for word := range strings.FieldsSeq(strings.ToUpper(text)) {
		if field, found := fieldHolding(word); found {
			from, to = min(from, field), max(to, field)
		}
	}
	if to <= types.Month {
		return literal(types.Interval(from, to), value.Months)
	}
	if from <= types.Month {
		p.fail(start, "INVALID_TYPED_LITERAL", "One interval cannot hold both years or months and days or less. Add two intervals, or use make_interval.")
	}
	micros := big.NewInt(int64(value.Days))
	if micros.Mul(micros, big.NewInt(calendar.Day)).Add(micros, big.NewInt(value.Micros)); !micros.IsInt64() {
		p.fail(start, "INVALID_TYPED_LITERAL", "The interval %q is too long.", shorten(text, 60))
	}
	return literal(types.Interval(from, to), micros.Int64())
}
