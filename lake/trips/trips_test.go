package trips

import (
	"slices"
	"testing"
	"time"

	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/format/parquet"
	"tarn/lake/store"
)

func load(t *testing.T, folder store.Path) (types.Schema, *vector.Batch) {
	t.Helper()
	files, err := format.Open(t.Context(), format.Source{Format: parquet.Format{}, Paths: []store.Path{folder}, Settings: &types.Settings{}})
	if err != nil {
		t.Fatal(err)
	}
	var request table.Request
	for i := range files.Columns() {
		request.Columns = append(request.Columns, i)
	}
	rows := vector.NewBatch(files.Columns())
	splits, err := files.Scan(t.Context(), request)
	for _, split := range splits {
		if err == nil {
			err = split(t.Context(), func(b *vector.Batch) error { rows.Append(b); return nil })
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return files.Columns(), rows
}

func TestYellowTripsHaveThePublicLayoutAndMakeSense(t *testing.T) {
	container := store.Local(t.TempDir())
	if _, err := Generate(t.Context(), container, Spec{Kind: "yellow", Rows: 10007, Start: "2018-12-30", End: "2019-02-01"}); err != nil {
		t.Fatal(err)
	}
	schema, rows := load(t, container.Join("yellow"))
	const want = "struct<vendorID:string,tpepPickupDateTime:timestamp,tpepDropoffDateTime:timestamp,passengerCount:int,tripDistance:double," +
		"puLocationId:string,doLocationId:string,startLon:double,startLat:double,endLon:double,endLat:double,rateCodeId:int," +
		"storeAndFwdFlag:string,paymentType:string,fareAmount:double,extra:double,mtaTax:double,improvementSurcharge:string," +
		"tipAmount:double,tollsAmount:double,totalAmount:double,puYear:int,puMonth:int>"
	if got := types.Struct(schema...).String(); got != want || rows.Len != 10007 {
		t.Fatalf("%d rows of %s", rows.Len, got)
	}
	column := func(name string) *vector.Vector { return rows.Columns[schema.Index(name)] }
	for row := range rows.Len {
		pickup := time.UnixMicro(column("tpepPickupDateTime").Int(row)).UTC()
		if day := pickup.Format(time.DateOnly); day < "2018-12-30" || day > "2019-02-01" || int64(pickup.Month()) != column("puMonth").Int(row) ||
			int64(pickup.Year()) != column("puYear").Int(row) || column("tpepDropoffDateTime").Int(row) < pickup.UnixMicro() {
			t.Fatalf("the trip at %v is out of place", pickup)
		}
	}
	if median := slices.Sorted(slices.Values(vector.Values[float64](column("fareAmount"))))[rows.Len/2]; median < 7 || median > 12 {
		t.Errorf("the median fare is %v", median)
	}
}

func TestTheSeedDecidesTheRows(t *testing.T) {
	container := store.Local(t.TempDir())
	pickups := func(seed uint64, wantWritten bool) []int64 {
		wrote, err := Generate(t.Context(), container, Spec{Kind: "green", Rows: 50, Seed: seed, Start: "2018-05-01", End: "2018-06-06"})
		if err != nil || wrote != wantWritten {
			t.Fatalf("seed %d: wrote %v, %v", seed, wrote, err)
		}
		schema, rows := load(t, container.Join("green"))
		return vector.Values[int64](rows.Columns[schema.Index("lpepPickupDatetime")])
	}
	first := pickups(1, true)
	if !slices.Equal(first, pickups(1, false)) || slices.Equal(first, pickups(2, true)) || !slices.Equal(first, pickups(1, true)) {
		t.Error("the rows do not follow the seed")
	}
}

func TestRealTripsAreNeverReplaced(t *testing.T) {
	container := store.Local(t.TempDir())
	real := container.Join("yellow", "real.parquet")
	if err := real.Replace(t.Context(), []byte("x")); err != nil {
		t.Fatal(err)
	}
	_, err := Generate(t.Context(), container, Spec{Kind: "yellow", Rows: 1, Start: "2018-05-01", End: "2018-05-01"})
	if kept, _ := real.Exists(t.Context()); err == nil || !kept {
		t.Errorf("kept %v, %v", kept, err)
	}
}
