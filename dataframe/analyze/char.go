package analyze

import (
	"slices"
	"strings"

	"tarn/dataframe/types"
)

func (v value) isChar() bool {
	declared, _ := v.metadata[types.DeclaredTypeKey].(string)
	return v.Type().Kind == types.KindString && strings.HasPrefix(declared, "char(")
}

// withoutPadding returns the arguments of a call. Where a CHAR column is compared
// with another or with constants, Spark lets no trailing space count.
func (s scope) withoutPadding(name string, args []value) []value {
	switch name {
	case "=", "<=>", "<", "<=", ">", ">=", "in":
	default:
		return args
	}
	isOther := func(v value) bool {
		return v.expr == nil || !v.isChar() && (v.constant() == nil || v.Type().Kind != types.KindString && v.Type().Kind != types.KindNull)
	}
	if slices.ContainsFunc(args, isOther) || !slices.ContainsFunc(args, value.isChar) {
		return args
	}
	return pick(args, func(v value) value {
		// rtrim takes any string, so it cannot fail to bind.
		trimmed, _ := s.apply("rtrim", v)
		trimmed.text = v.text
		return trimmed
	})
}
