package builtin

import (
	"tarn/dataframe/function"
	"tarn/dataframe/function/aggregate"
	"tarn/dataframe/function/bitmap"
	"tarn/dataframe/function/collection"
	"tarn/dataframe/function/datetime"
	"tarn/dataframe/function/digest"
	"tarn/dataframe/function/document"
	"tarn/dataframe/function/environment"
	"tarn/dataframe/function/formatting"
	"tarn/dataframe/function/numeric"
	"tarn/dataframe/function/operator"
	"tarn/dataframe/function/sketch"
	"tarn/dataframe/function/text"
	"tarn/dataframe/function/urls"
	"tarn/dataframe/function/window"
	"tarn/dataframe/function/xpath"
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
		{"Bitmaps", bitmap.Definitions()},
		{"Dates and times", datetime.Definitions()},

		// Text and binary data.
		{"Strings and binary data", text.Definitions()},
		{"Formats", formatting.Definitions()},
		{"Hashes and ciphers", digest.Definitions()},
		{"URLs", urls.Definitions()},
		{"XPath", xpath.Definitions()},

		// Nested values.
		{"Arrays, maps and structs", collection.Definitions()},
		{"Higher-order functions", collection.HigherOrder()},
		{"Generators", collection.Generators()},

		// Values from outside the row.
		{"Session, chance and errors", environment.Definitions()},

		// Documents.
		{"JSON and CSV", document.Definitions()},
		{"Variants", document.Variants()},

		// Over many rows.
		{"Aggregates", aggregate.Definitions()},
		{"Windows", window.Definitions()},
		{"Sketches", sketch.Definitions()},
	}
}
