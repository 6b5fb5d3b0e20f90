package table

import (
	"context"
	"fmt"
	"math/bits"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Range is the table of spark.range: one BIGINT column, id.
type Range struct {
	start, step int64
	rows, parts uint64
}

// maxRangeParts keeps the list of splits small, however long the range.
const maxRangeParts = 1 << 16

// NewRange returns the numbers from start up to, but not including, end. With
// parts 0, their number decides how many splits there are.
func NewRange(start, end, step int64, parts int) (*Range, error) {
	r := &Range{start: start, step: step}
	switch {
	case step == 0:
		return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "The step of a range cannot be 0.")
	case step > 0 && end > start:
		r.rows = (uint64(end-start)-1)/uint64(step) + 1
	case step < 0 && end < start:
		r.rows = (uint64(start-end)-1)/uint64(-step) + 1
	}
	if r.parts = r.rows/splitRows + 1; parts > 0 {
		r.parts = uint64(parts)
	}
	r.parts = min(r.parts, maxRangeParts)
	return r, nil
}

// Name describes the range.
func (r *Range) Name() string { return fmt.Sprintf("range of %d from %d", r.rows, r.start) }

// Schema is id BIGINT NOT NULL.
func (r *Range) Schema() types.Schema { return types.Schema{{Name: "id", Type: types.Long}} }

// EstimateRows is exact.
func (r *Range) EstimateRows(context.Context) float64 { return float64(r.rows) }

// Scan divides the numbers among the parts as Spark does, so that seeded random functions agree.
func (r *Range) Scan(_ context.Context, request Request) ([]Split, error) {
	boundary := func(part uint64) uint64 {
		high, low := bits.Mul64(part, r.rows)
		row, _ := bits.Div64(high, low, r.parts)
		return row
	}
	splits := make([]Split, r.parts)
	for part := range r.parts {
		splits[part] = r.split(boundary(part), boundary(part+1), len(request.Columns))
	}
	return splits, nil
}

func (r *Range) split(first, end uint64, columns int) Split {
	return func(ctx context.Context, emit Emit) error {
		var mem vector.Arena
		batch := &vector.Batch{Columns: make([]*vector.Vector, columns)}
		for row := first; row < end; row += uint64(batch.Len) {
			if err := ctx.Err(); err != nil {
				return err
			}
			mem.Reset()
			batch.Len = int(min(end-row, vector.BatchSize))
			for c := range batch.Columns {
				batch.Columns[c] = mem.New(types.Long, batch.Len)
				ids, next := vector.Values[int64](batch.Columns[c]), r.start+int64(row)*r.step
				for i := range ids {
					ids[i] = next
					next += r.step
				}
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	}
}
