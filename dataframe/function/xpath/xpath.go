// Package xpath holds the functions that query XML text with XPath 1.0. Start at Definitions.
package xpath

import (
	"math"
	"strconv"
	"strings"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"

	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Definitions returns the family's functions.
func Definitions() []function.Definition {
	define := func(names, doc string, result *types.Type, convert converter) function.Definition {
		return function.Define(names, "xml, xpath", doc, function.Uncast(bind(result, convert)))
	}
	return []function.Definition{
		define("xpath", "The value of each node that matches; an element has none.", types.Array(types.String, true), appendNodes),
		define("xpath_string", "The text of the first node that matches.", types.String, appendString),
		define("xpath_boolean", "Whether the expression is true, or a node matches.", types.Boolean, appendBoolean),
		define("xpath_short", "The result as a SMALLINT, or 0.", types.Short, appendNumber),
		define("xpath_int", "The result as an INT, or 0.", types.Int, appendNumber),
		define("xpath_long", "The result as a BIGINT, or 0.", types.Long, appendNumber),
		define("xpath_float", "The result as a FLOAT, or NaN.", types.Float, appendNumber),
		define("xpath_double xpath_number", "The result as a DOUBLE, or NaN.", types.Double, appendNumber),
	}
}

// converter appends the value of an expression: a bool, a float64, a string or an *xpath.NodeIterator.
type converter func(out *vector.Vector, value any) error

func compile(path string) (*xpath.Expr, error) {
	expr, err := xpath.Compile(path)
	if err != nil {
		return nil, fault.Runtime.New("", "'%s' is not an XPath expression: %w.", path, err)
	}
	return expr, nil
}

func bind(result *types.Type, convert converter) function.Binder {
	body := function.PerKernel(func() function.Body {
		compiled := function.Compiled(compile)
		return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
			text, path := args[0].Str(row), args[1].Str(row)
			if text == "" || path == "" {
				return function.ErrNull
			}
			expr, err := compiled(path)
			if err != nil {
				return err
			}
			document, err := xmlquery.Parse(strings.NewReader(text))
			if err != nil {
				return fault.Runtime.New("", "%.200q is not an XML document: %w.", text, err)
			}
			return convert(out, expr.Evaluate(xmlquery.CreateXPathNavigator(document)))
		})
	}).OrNull()
	return func(c *function.Call) (*function.Scalar, error) {
		scalar, err := c.Bind(result, body, types.String, types.String)
		if err == nil {
			_, err = c.Constant(1)
		}
		return scalar, err
	}
}

func appendNodes(out *vector.Vector, value any) error {
	nodes, ok := value.(*xpath.NodeIterator)
	if !ok {
		return fault.Runtime.New("", "xpath needs an expression that selects nodes; use xpath_string for one value.")
	}
	for nodes.MoveNext() {
		if kind := nodes.Current().NodeType(); kind == xpath.ElementNode || kind == xpath.RootNode {
			out.Children[0].AppendNull()
		} else {
			out.Children[0].AppendString(nodes.Current().Value())
		}
	}
	out.EndRow()
	return nil
}

func stringOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case *xpath.NodeIterator:
		if value.MoveNext() {
			return value.Current().Value()
		}
	}
	return ""
}

func appendString(out *vector.Vector, value any) error {
	out.AppendString(stringOf(value))
	return nil
}

func appendBoolean(out *vector.Vector, value any) error {
	switch value := value.(type) {
	case bool:
		vector.Append(out, value)
	case float64:
		vector.Append(out, value != 0 && !math.IsNaN(value))
	case *xpath.NodeIterator:
		vector.Append(out, value.MoveNext())
	default:
		vector.Append(out, value != "")
	}
	return nil
}

func numberOf(value any) float64 {
	switch value := value.(type) {
	case float64:
		return value
	case bool:
		if value {
			return 1
		}
		return 0
	}
	// XPath's numbers have no exponent and no plus sign.
	text := strings.TrimSpace(stringOf(value))
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "-.0123456789") != "" {
		return math.NaN()
	}
	return number
}

func appendNumber(out *vector.Vector, value any) error {
	switch number := numberOf(value); out.Type.Kind {
	case types.KindDouble:
		vector.Append(out, number)
	case types.KindFloat:
		vector.Append(out, float32(number))
	case types.KindLong:
		out.AppendInt(cast.Truncate(number))
	default:
		out.AppendInt(min(max(cast.Truncate(number), math.MinInt32), math.MaxInt32))
	}
	return nil
}
