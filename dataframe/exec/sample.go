package exec

import (
	"context"
	"math"

	"tarn/dataframe/plan"
	"tarn/dataframe/random"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

// sample seeds a generator for each split, as Spark does for each partition.
func (q *query) sample(ctx context.Context, n *plan.Sample) (*flow, error) {
	f, err := q.start(ctx, n.Input)
	if err != nil {
		return nil, err
	}
	return f.then(func(ctx context.Context, emit table.Emit) operator {
		var source *random.Source
		var mem vector.Arena
		var rows []int32
		emit = checked(ctx, emit)
		flush := func(b *vector.Batch) error {
			mem.Reset()
			out := b.Take(&mem, rows)
			rows = rows[:0]
			return emit(out)
		}
		return operator{
			begin: func(split int) { source = random.New(n.Seed + int64(split)) },
			push: func(b *vector.Batch) error {
				for row := range int32(b.Len) {
					if !n.WithReplacement {
						if draw := source.Float64(); draw >= n.Lower && draw < n.Upper {
							rows = append(rows, row)
						}
						continue
					}
					// The arrivals of a Poisson process within the mean.
					for wait := exponential(source); wait < n.Upper-n.Lower; wait += exponential(source) {
						if rows = append(rows, row); len(rows) < vector.BatchSize {
							continue
						}
						if err := flush(b); err != nil {
							return err
						}
					}
				}
				return flush(b)
			},
		}
	}), nil
}

func exponential(source *random.Source) float64 { return -math.Log(1 - source.Float64()) }
