package generate

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tarn/dataframe/function/builtin"
	"tarn/dataframe/sql"
)

func TestCasesParseAndRepeat(t *testing.T) {
	groups, queries := Groups(1, 1000), 0
	for _, group := range groups {
		for _, text := range group.Cases {
			if _, err := sql.ParseQuery(group.Standalone(text), nil); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
		if group.Whole {
			queries += len(group.Cases)
		}
	}
	if queries < 100 {
		t.Errorf("only %d of 1000 cases are whole queries", queries)
	}
	if !reflect.DeepEqual(groups[:2], Groups(1, 2*expressionsInGroup)) || slices.Equal(groups[0].Cases, Groups(2, 1000)[0].Cases) {
		t.Error("the seed alone must decide the cases")
	}
}

func TestEveryScalarFunctionHasAForm(t *testing.T) {
	// The generator makes no variants; variant.sqltest covers these.
	const ofVariants = "is_variant_null parse_json schema_of_variant to_variant_object try_parse_json try_variant_get variant_get"
	// These give what depends on the clock, on chance or on the session, or take only constants.
	const exempt = `current_date current_timestamp current_timezone localtimestamp rand randn randstr uniform shuffle uuid
		current_catalog current_database current_user monotonically_increasing_id spark_partition_id version
		assert_true raise_error schema_of_csv schema_of_json isnull isnotnull
		` + ofVariants
	// Nor are there forms for the analyzer's own functions, or for those of an aggregate's sketch.
	notCalled := regexp.MustCompile(`^(\$|hll_|kll_|theta_)`)
	words := slices.Concat(regexp.MustCompile(`\w+|[-+*/%&|^~<=>]+`).FindAllString(expressionsText, -1), strings.Fields(exempt))
	for _, d := range builtin.All() {
		if d.Scalar != nil && !notCalled.MatchString(d.Names[0]) && !slices.ContainsFunc(d.Names, func(name string) bool { return slices.Contains(words, name) }) {
			t.Errorf("expressions.txt has no form for %s", d.Names[0])
		}
	}
}
