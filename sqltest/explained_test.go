package sqltest

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// explanation is a kind of difference from Spark that is meant, or that cannot be mended. A case
// must hold the pattern and pass the test. Those that users can meet are in docs/compatibility.md.
type explanation struct {
	reason, pattern string
	test            func(outcome) bool
}

// explain returns the reason for a difference, or nothing.
func explain(o outcome) string {
	for _, e := range explanations() {
		if regexp.MustCompile(e.pattern).MatchString(o.text) && e.test(o) {
			return e.reason
		}
	}
	return ""
}

func explanations() []explanation {
	return []explanation{
		{"the JVM's sine, cosine and tangent depend on the processor in the last digit", `^(sin|cos|tan|cot|sec|csc)\(`, differsInLastDigit},
		{"the expression has two faults, and each engine meets another first", ``, hasSparksFaultToo},
		{"Tarn skips the other operands of a constant NULL, as Spark does on a stored table", ``,
			func(o outcome) bool {
				return !o.group.Whole && failsOnAValue(o.spark) && !failed(o.tarn) && hasConstantNull(o)
			}},
		{"Tarn computes every argument of these functions, where Spark skips some", ` (in \(|div )|\b(elt|locate|array_repeat|trunc|nanvl)\(`,
			func(o outcome) bool { return !o.group.Whole && failsOnAValue(o.tarn) && !failed(o.spark) }},
		{"Spark rounds a decimal to 34 digits to reverse its sign", `^(\(- |abs\(|negative\()`, hasLongDecimal},
		{"Spark rounds a decimal to 34 digits on its way to a TIMESTAMP, which it then overflows", `cast\(.* as timestamp\)$`,
			func(o outcome) bool {
				operand := regexp.MustCompile(`^\w*cast\((.*) as timestamp\)$`).FindStringSubmatch(o.text)
				return operand != nil && hasType(o, operand[1], `decimal\(3[5-8],\d+\)`) && cellsDiffer(o, func(a, b string) bool { return a != "NULL" && b != "NULL" })
			}},
		{"Spark's interpreter takes a NULL threshold of levenshtein for 0; its compiled code gives NULL", `^levenshtein\(`,
			func(o outcome) bool { return cellsDiffer(o, tarnIsNull) }},
		{"Spark wraps a count of seconds past 2,147 into a minute", `^(try_)?make_timestamp`, wrapsSeconds},
		{"a zone's offset takes the first or last instant of a TIMESTAMP out of range", ``,
			func(o outcome) bool {
				return o.mode.zone != "UTC" && cellsDiffer(o, func(spark, _ string) bool { return strings.HasPrefix(spark, "-290308-12-2") })
			}},
		{"Spark refuses some sums of an untyped NULL and make_interval", `^\(null [+-] .*make_interval|make_interval.* \+ null\)$`,
			onlySparkFails("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION")},
		{"with ANSI on, Spark takes an element at a NULL index for 0", `\]$|^element_at\(`,
			func(o outcome) bool {
				o.tarn = []string{strings.Replace(o.tarn[0], "? | ", " | ", 1)}
				return o.mode.ansi == "true" && !strings.Contains(o.spark[0], "? | ") && cellsDiffer(o, tarnIsNull)
			}},
		{"with ANSI on, Spark says that the element at a NULL index cannot be NULL", `->.*(\)\[n\]|element_at\(.*, n\))`,
			func(o outcome) bool {
				return o.mode.ansi == "true" && strings.ReplaceAll(o.spark[0], "?", "") == strings.ReplaceAll(o.tarn[0], "?", "")
			}},
		{"Spark checks each key of a map before it computes the later arguments", `^map\(`,
			func(o outcome) bool {
				return (o.spark[0] == "! NULL_MAP_KEY" || o.spark[0] == "! DUPLICATED_MAP_KEY") && failsOnAValue(o.tarn)
			}},
		{"Spark's interpreter computes the arguments of concat that follow a NULL one", `^(map_)?concat\(`,
			func(o outcome) bool {
				return failsOnAValue(o.spark) && !failed(o.tarn) && strings.Contains(o.tarn[0], "| NULL")
			}},
		{"Spark takes text for a number if the time that is subtracted from it needs a cast inside", `^\((sd|'[^']*') - .*\(`,
			onlySparkFails("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE")},
		{"Spark fails to name the fields of arrays_zip after a map's value", `^arrays_zip\(.*\]`, onlySparkFails("UNSUPPORTED_FEATURE.LITERAL_TYPE")},
		{"given a format, Spark's to_timestamp_ntz moves a date or timestamp to UTC", `^to_timestamp_ntz\(.*'\)$`,
			func(o outcome) bool {
				parts := arguments(o.text)
				return o.mode.zone != "UTC" && len(parts) == 2 && hasType(o, parts[0], "date|timestamp") &&
					cellsDiffer(o, func(a, b string) bool { return a != "NULL" && b != "NULL" })
			}},
		{"Spark fails on a number or other value in place of the text of a time", `^(try_)?to_(timestamp|date)\w*\(.*'\)$`,
			func(o outcome) bool {
				return o.spark[0] == "! any" && !hasType(o, arguments(o.text)[0], "string|date|timestamp|timestamp_ntz")
			}},
		{"Spark fails on padding bytes to a negative length", `^lpad\(`, onlySparkFails("any")},
		{"with ANSI off, Spark does not widen the fields of the structs in an array", `^arrays?_\w+\(.*(struct|\ba?r\b|from_)`,
			func(o outcome) bool {
				return onlySparkFails("DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES")(o) || onlySparkFails("DATATYPE_MISMATCH.BINARY_ARRAY_DIFF_TYPES")(o)
			}},
		{"Spark's format_string shows the JVM's own form of a nested or binary value", `^format_string\('%s`,
			func(o outcome) bool {
				return cellsDiffer(o, func(spark, _ string) bool { return strings.Contains(spark, "[") })
			}},
		{"Spark names a field of a computed array of structs by its internal form of the array", `[)\]]\.p\b`,
			func(o outcome) bool {
				name := regexp.MustCompile(`^= .*: `)
				return !o.group.Whole && !failed(o.spark) && name.ReplaceAllString(o.spark[0], "") == name.ReplaceAllString(o.tarn[0], "")
			}},
		{"whether DISTINCT keeps the sign of a constant -0.0 is up to Spark's optimizer", `double\('-0.0'\)`,
			func(o outcome) bool {
				o.spark, o.tarn = withoutMinusZero(o.spark), withoutMinusZero(o.tarn)
				return o.group.Whole && len(o.differences()) == 0
			}},
		{"Spark's optimizer fails on some correlated subqueries", `\(select .* where r\d+\.`,
			func(o outcome) bool { return o.group.Whole && onlySparkFails("any")(o) }},
		{"Spark loses one side's key of a USING join under grouping sets", `using \(k\).*group by (rollup|cube|grouping sets)`,
			onlySparkFails("MISSING_ATTRIBUTES.RESOLVED_ATTRIBUTE_APPEAR_IN_OPERATION")},
	}
}

func onlySparkFails(class string) func(outcome) bool {
	return func(o outcome) bool { return o.spark[0] == "! "+class && !failed(o.tarn) }
}

func withoutMinusZero(answer []string) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(answer, "\n"), "| -0.0", "| 0.0"), "\n")
}

func failsOnAValue(answer []string) bool {
	return failed(answer) && !regexp.MustCompile(`^! (DATATYPE_MISMATCH|PARSE|UNRESOLVED|UNSUPPORTED|INTERNAL|WRONG_NUM| )`).MatchString(answer[0])
}

// cellsDiffer reports whether an expression's two answers have one heading, and differ only in cells that pass the test.
func cellsDiffer(o outcome, test func(spark, tarn string) bool) bool {
	spark, tarn := strings.Split(o.spark[0], " | "), strings.Split(o.tarn[0], " | ")
	return !o.group.Whole && spark[0] == tarn[0] && slices.EqualFunc(spark, tarn, func(a, b string) bool { return a == b || test(a, b) })
}

func hasType(o outcome, expression, pattern string) bool {
	return regexp.MustCompile(`"(` + pattern + `)"$`).MatchString(o.run("select typeof(" + expression + ") from t")[0])
}

func tarnIsNull(_, tarn string) bool { return tarn == "NULL" }

// wrapsSeconds holds if Spark makes a timestamp where Tarn finds the seconds to be out of range.
func wrapsSeconds(o outcome) bool {
	parts := arguments(o.text)
	return (cellsDiffer(o, tarnIsNull) || !failed(o.spark) && failsOnAValue(o.tarn)) &&
		strings.HasSuffix(o.run("select bool_or(abs(try_cast(" + parts[5] + " as double)) > 2147) from t")[0], "true")
}

var numeral = regexp.MustCompile(`\d+(\.\d+)?(E-?\d+)?`)

// nearly returns the test that two cells differ only in their numbers, and in those by at most this share.
func nearly(share float64) func(a, b string) bool {
	return func(a, b string) bool {
		return numeral.ReplaceAllString(a, "") == numeral.ReplaceAllString(b, "") &&
			slices.EqualFunc(numeral.FindAllString(a, -1), numeral.FindAllString(b, -1), func(a, b string) bool {
				x, _ := strconv.ParseFloat(a, 64)
				y, _ := strconv.ParseFloat(b, 64)
				return math.Abs(x-y) <= share*x
			})
	}
}

func differsInLastDigit(o outcome) bool { return cellsDiffer(o, nearly(1e-15)) }

// hasLongDecimal holds if the answers agree as far as a double can tell, or if Spark's rounding overflowed.
func hasLongDecimal(o outcome) bool {
	return o.spark[0] == "! NUMERIC_VALUE_OUT_OF_RANGE.WITHOUT_SUGGESTION" ||
		cellsDiffer(o, func(a, b string) bool { return len(a) > 34 && nearly(0)(a, b) })
}

// hasSparksFaultToo reports whether Tarn gives Spark's error for some part of the expression, on some row alone.
func hasSparksFaultToo(o outcome) bool {
	if o.group.Whole || !failed(o.spark) || !failed(o.tarn) {
		return false
	}
	for _, row := range o.group.Tables[0].Rows {
		alone := o.group
		alone.Tables = slices.Clone(alone.Tables)
		alone.Tables[0].Rows = [][]string{row}
		for _, part := range calls(o.text) {
			if got := o.run(alone.Standalone(part)); len(differences(o.spark, got, true)) == 0 && (o.spark[0] != "! any" || failsOnAValue(got)) {
				return true
			}
		}
	}
	return false
}

func hasConstantNull(o outcome) bool {
	return regexp.MustCompile(`[( ]null[,)]|\(null `).MatchString(o.text) ||
		slices.ContainsFunc(calls(o.text), func(part string) bool { return strings.HasSuffix(o.run("select " + part)[0], " | NULL") })
}

// punctuation finds the strings, commas and parentheses of an expression. A parenthesis takes in the name before it.
var punctuation = regexp.MustCompile(`'(\\.|[^'])*'|\w*\(|[,)]`)

// calls returns the expression, and each part of it that is a call, an element of one, or in parentheses.
func calls(text string) []string {
	parts := []string{text}
	var open []int
	for _, span := range punctuation.FindAllStringIndex(text, -1) {
		switch text[span[1]-1] {
		case '(':
			open = append(open, span[0])
		case ')':
			index := regexp.MustCompile(`^\[[^\[\]]*\]`).FindString(text[span[1]:])
			parts, open = append(parts, text[open[len(open)-1]:span[1]]), open[:len(open)-1]
			if index != "" {
				parts = append(parts, parts[len(parts)-1]+index)
			}
		}
	}
	return parts
}

// arguments splits a call at its outer commas.
func arguments(call string) []string {
	var parts []string
	depth, start := 0, strings.Index(call, "(")+1
	for _, span := range punctuation.FindAllStringIndex(call, -1) {
		switch char := call[span[1]-1]; {
		case char == '(':
			depth++
		case depth == 1 && char != '\'':
			parts, start = append(parts, call[start:span[0]]), span[1]
		case char == ')':
			depth--
		}
	}
	return parts
}

func TestExplanationsAreNarrow(t *testing.T) {
	for _, c := range []struct {
		text, spark, tarn string
		explained         bool
	}{
		{"sin(d)", "= a: double | 0.5984721441039564", "= a: double | 0.5984721441039565", true},
		{"exp(d)", "= a: double | 0.5984721441039564", "= a: double | 0.5984721441039565", false},
		{"sin(d)", "= a: double | 0.5984721441039564", "= a: double | -0.5984721441039564", false},
		{"sin(d)", "= a: double | 0.5984721441039564", "= a: double | 0.59847214410395", false},
		{"sin(d)", "= a: double | 1.0", "= a: double? | 1.0", false},
		{"elt(n, s)", `= a: string | "a"`, "! INVALID_ARRAY_INDEX (why)", true},
		{"elt(n, s)", `= a: string | "a"`, "! DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE (why)", false},
		{"(i in (1, 2))", "= a: boolean | true", "= a: boolean | false", false},
	} {
		o := outcome{text: c.text, spark: []string{c.spark}, tarn: []string{c.tarn}}
		if got := explain(o) != ""; got != c.explained {
			t.Errorf("%s, with %s against %s: taken as explained: %v", c.text, c.tarn, c.spark, got)
		}
	}
}
