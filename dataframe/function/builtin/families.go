package builtin

import (
	"tarn/dataframe/function"
	"tarn/dataframe/function/aggregate"
	"tarn/dataframe/function/datetime"
	"tarn/dataframe/function/numeric"
	"tarn/dataframe/function/operator"
	"tarn/dataframe/function/window"
)

// Family is the functions of one package, under their heading in the manual.
type Family struct {
	Title       string
	Definitions []function.Definition
}

// Families lists the families in the manual's order.
func Families() []Family {
	return []Family{
		// Operators and numbers.
		{"Operators", operator.Definitions()},
		{"Mathematics", numeric.Definitions()},
		{"Dates and times", datetime.Definitions()},

		// Text and binary data.

		// Nested values.

		// Documents.

		// Over many rows.
		{"Aggregates", aggregate.Definitions()},
		{"Windows", window.Definitions()},
	}
}
