package coerce

import (
	"testing"

	"tarn/dataframe/types"
)

func TestCommon(t *testing.T) {
	for _, c := range []struct {
		all          []*types.Type
		legacy, ansi string
	}{
		{[]*types.Type{types.Int, types.Float}, "float", "double"},
		{[]*types.Type{types.Int, types.String}, "string", "bigint"},
		{[]*types.Type{types.Boolean, types.String}, "", "boolean"},
		{[]*types.Type{types.Int, types.Date, types.String}, "string", ""},
		{[]*types.Type{types.Long, types.Decimal(3, 2)}, "decimal(22,2)", "decimal(22,2)"},
		{[]*types.Type{types.Decimal(38, 0), types.Decimal(38, 30)}, "decimal(38,0)", "decimal(38,0)"},
		{[]*types.Type{types.TimestampNTZ, types.Null, types.Timestamp}, "timestamp", "timestamp"},
	} {
		for ansi, want := range map[bool]string{false: c.legacy, true: c.ansi} {
			var got string
			if common, ok := Common(&types.Settings{ANSI: ansi}, c.all...); ok {
				got = common.String()
			}
			if got != want {
				t.Errorf("%v with ANSI %t: got %q, want %q", c.all, ansi, got, want)
			}
		}
	}
}

func TestNestedTypesMergeNullability(t *testing.T) {
	a := types.Struct(types.Field{Name: "x", Type: types.Array(types.Int, false)})
	b := types.Struct(types.Field{Name: "X", Type: types.Array(types.Long, true)})
	got, ok := Common(&types.Settings{}, a, b)
	if !ok || got.SQL() != "STRUCT<x: ARRAY<BIGINT> NOT NULL>" || !got.Fields[0].Type.ElemNullable || a.Fields[0].Type.ElemNullable {
		t.Errorf("got %v", got)
	}
	if _, ok := Common(&types.Settings{CaseSensitive: true}, a, b); ok {
		t.Error("fields that differ in case were merged")
	}
}

func TestAFamilyIsNeverAValuesType(t *testing.T) {
	got, _ := Implicit(&types.Settings{}, types.String, Numeric)
	if !got.Equal(types.Double) || Accepts(got, types.Int) {
		t.Errorf("got %s", Describe(got))
	}
}
