package dml

import (
	"context"
	"errors"
	"slices"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/delta"
)

// fate is what a verdict does to a row.
type fate uint8

const (
	copied fate = iota
	updated
	deleted
	inserted
)

// fates returns the fate of each verdict.
func (j *job) fates() []fate {
	fates := []fate{untouched: copied}
	for n, clause := range j.clauses {
		switch {
		case clause.Values == nil:
			fates = append(fates, deleted)
		case n >= len(j.Matched) && n < len(j.Matched)+len(j.Inserts):
			fates = append(fates, inserted)
		default:
			fates = append(fates, updated)
		}
	}
	return fates
}

// output is a sink of rows that hold a verdict, the new values, and if there is a feed, the old values.
// It sends them to data files and to the change data feed.
type output struct {
	fates []fate
	width int
	// feed may be nil.
	data, feed table.Sink
}

func (j *job) newOutput(ctx context.Context) (*output, error) {
	data, err := j.edit.Add(ctx, j.Schema)
	if err != nil {
		return nil, err
	}
	return j.withFeed(ctx, j.fates(), j.Schema, data)
}

func (j *job) withFeed(ctx context.Context, fates []fate, schema types.Schema, data table.Sink) (o *output, err error) {
	o = &output{fates: fates, width: len(schema), data: data}
	if j.explicit {
		o.feed, err = j.edit.AddChanges(ctx, append(slices.Clip(schema), types.Field{Name: delta.ChangeType, Type: types.String}))
	}
	return o, err
}

// insert writes the rows of a query to data, and to the feed.
func (j *job) insert(ctx context.Context, rows plan.Node, schema types.Schema, data table.Sink) error {
	out, err := j.withFeed(ctx, []fate{inserted}, schema, data)
	if err != nil {
		return err
	}
	items := append([]plan.Named{plan.Define("verdict", verdictOf(0))}, plan.PassOn(rows.Output())...)
	return j.write(ctx, &plan.Project{Input: rows, Items: items}, out)
}

func (o *output) OpenPart(ctx context.Context, number int) (_ table.Part, err error) {
	p := &outputPart{output: o}
	if p.rows, err = o.data.OpenPart(ctx, number); err != nil || o.feed == nil {
		return p, err
	}
	if p.changes, err = o.feed.OpenPart(ctx, number); err != nil {
		p.rows.Abort()
	}
	return p, err
}

type outputPart struct {
	*output
	rows, changes table.Part
	mem           vector.Arena
}

func (p *outputPart) Write(b *vector.Batch) error {
	p.mem.Reset()
	values := &vector.Batch{Columns: b.Columns[1 : 1+p.width], Len: b.Len}
	if verdicts := b.Columns[0]; verdicts.IsConstant() && p.fates[verdicts.Int(0)] == copied {
		return p.rows.Write(values)
	}
	verdicts := vector.Values[int32](p.mem.Flat(b.Columns[0]))
	where := func(from *vector.Batch, test func(fate) bool) *vector.Batch {
		rows := slices.DeleteFunc(eval.Sequence(&p.mem, 0, b.Len), func(row int32) bool { return !test(p.fates[verdicts[row]]) })
		if len(rows) == b.Len {
			return from
		}
		return from.Take(&p.mem, rows)
	}
	if left := where(values, func(f fate) bool { return f != deleted }); left.Len > 0 {
		if err := p.rows.Write(left); err != nil {
			return err
		}
	}
	if p.changes == nil {
		return nil
	}
	old := &vector.Batch{Columns: b.Columns[1+p.width:], Len: b.Len}
	for _, change := range []struct {
		name string
		of   fate
		from *vector.Batch
	}{{"update_preimage", updated, old}, {"update_postimage", updated, values}, {"delete", deleted, old}, {"insert", inserted, values}} {
		if rows := where(change.from, func(f fate) bool { return f == change.of }); rows.Len > 0 {
			columns := append(slices.Clip(rows.Columns), p.mem.Constant(vector.OfStrings(change.name), rows.Len))
			if err := p.changes.Write(&vector.Batch{Columns: columns, Len: rows.Len}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *outputPart) Close() error {
	if p.changes == nil {
		return p.rows.Close()
	}
	return errors.Join(p.rows.Close(), p.changes.Close())
}

func (p *outputPart) Abort() {
	if p.rows.Abort(); p.changes != nil {
		p.changes.Abort()
	}
}
