package cast

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func settings(ansi bool) *types.Settings { return &types.Settings{ANSI: ansi, Zone: time.UTC} }

// The texts are what Spark 4.1 prints on Java 17.
func TestFloatText(t *testing.T) {
	for want, f := range map[string]float64{
		"1.0E7": 1e7, "0.002": 2e-3, "9.999999999999999E22": 1e23, "1.9999999999999998E23": 2e23, "4.9E-324": 5e-324,
		"-0.0": math.Copysign(0, -1), "-Infinity": math.Inf(-1),
	} {
		if got := string(AppendFloat(nil, f, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for want, f := range map[string]float32{"1.37383206E9": 1373832064, "3.3554448E7": 33554448, "9.9999998E16": 1e17, "1.0E10": 1e10} {
		if got := string(AppendFloat(nil, float64(f), 32)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloatsSurviveText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		for bitSize, f := range map[int]float64{64: math.Float64frombits(r.Uint64()), 32: float64(math.Float32frombits(r.Uint32()))} {
			text := string(AppendFloat(nil, f, bitSize))
			if back, ok := ParseFloat(text, bitSize); !ok || back != f && !math.IsNaN(f) {
				t.Fatalf("%v came back from %s as %v", f, text, back)
			}
		}
		text := strconv.FormatFloat(r.NormFloat64()*1e4, 'f', r.IntN(12), 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, _ := ParseFloat(text, 64); got != want {
			t.Fatalf("read %s as %v", text, got)
		}
	}
}

func TestEveryCastTakesAnyEncodingAndNulls(t *testing.T) {
	all := []*types.Type{types.Null, types.Boolean, types.Byte, types.Short, types.Int, types.Long, types.Float, types.Double,
		types.Decimal(5, 2), types.String, types.Binary, types.Date, types.Timestamp, types.TimestampNTZ, types.YearMonthInterval,
		types.DayTimeInterval, types.CalendarInterval, types.Array(types.Int, true), types.Array(types.String, true)}
	var mem vector.Arena
	for _, from := range all {
		// What lies under a NULL is arbitrary, and must not fail a cast.
		null := vector.Null(from)
		for i := range null.Data {
			null.Data[i] = 0x7f
		}
		for _, to := range all {
			for _, mode := range []Mode{Default, Try, Store} {
				scalar, err := Bind(from, to, mode, settings(false))
				if err != nil {
					continue
				}
				for _, v := range []*vector.Vector{null, mem.Constant(null, 3), vector.Empty(from)} {
					out, err := run(scalar.NewKernel(), &mem, v)
					if err != nil || out.Len != v.Len || !out.Type.Equal(to) || v.Len > 0 && !out.IsNull(v.Len-1) {
						t.Errorf("%s to %s in mode %d: got %v, %v", from, to, mode, out, err)
					}
				}
			}
		}
		mem.Reset()
	}
}

func TestHiddenElementsCannotFailACast(t *testing.T) {
	arrays := vector.Empty(types.Array(types.String, false))
	for _, text := range []string{"outside", "1", "under a NULL"} {
		arrays.Children[0].AppendString(text)
		arrays.EndRow()
	}
	arrays.SetNull(2)
	var mem vector.Arena
	out, err := Vector(&mem, mem.Slice(arrays, 1, 3), types.Array(types.Int, true), Default, settings(true))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(AppendShown(AppendShown(nil, out, 0, nil), out, 1, nil)); got != "[1]NULL" {
		t.Errorf("got %s", got)
	}
}

func TestStore(t *testing.T) {
	for _, c := range []struct {
		value *vector.Vector
		to    *types.Type
		want  string
	}{
		{vector.OfStrings("é"), types.Char(3), "é  "},
		{vector.OfStrings("ab    "), types.Varchar(3), "ab "},
		{vector.OfStrings("abcd"), types.Varchar(3), "EXCEED_LIMIT_LENGTH"},
		{vector.Of[int32](types.Int, 1234), types.Varchar(3), "EXCEED_LIMIT_LENGTH"},
		{vector.Of[int32](types.Int, 300), types.Byte, "CAST_OVERFLOW_IN_TABLE_INSERT"},
		{vector.Of[int32](types.Date, 1), types.Int, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST"},
	} {
		out, err := Vector(nil, c.value, c.to, Store, settings(false))
		got := fault.ClassOf(err)
		if err == nil {
			got = out.Str(0)
		}
		if got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.value.Type, c.to, got, c.want)
		}
	}
}

func TestTextDoesNotAllocate(t *testing.T) {
	zone, buffer := calendar.NewZone(nil), make([]byte, 0, 64)
	for kind, text := range map[*types.Type]string{
		types.Long: "-12", types.Double: "1.25E-9", types.Decimal(30, 2): "1234567890123456789012.50",
		types.Date: "2020-02-29", types.Timestamp: "2020-02-29 01:02:03.5",
	} {
		parse, out := NewParser(kind, settings(false)), vector.Empty(kind)
		allocations := testing.AllocsPerRun(10, func() {
			out.Truncate(0)
			parse(out, text)
			buffer = AppendText(buffer[:0], out, 0, zone)
		})
		if allocations > 0 || string(buffer) != text {
			t.Errorf("%s came back as %s, with %v allocations", text, buffer, allocations)
		}
	}
}
