package connect

import (
	"math/rand/v2"
	"strings"

	pb "tarn/connect/sparkpb"
	"tarn/dataframe/fault"
	"tarn/dataframe/frame"
	"tarn/dataframe/syntax"
)

// statistic translates the relations of df.na and df.stat, which package frame writes out as queries.
func (t *translator) statistic(r *pb.Relation) syntax.Query {
	switch k := r.GetRelType().(type) {
	case *pb.Relation_FillNa:
		return frame.FillNA(t.relation(k.FillNa.Input), k.FillNa.Cols, each(k.FillNa.Values, t.literal))
	case *pb.Relation_DropNa:
		return frame.DropNA(t.relation(k.DropNa.Input), k.DropNa.Cols, k.DropNa.MinNonNulls)
	case *pb.Relation_Replace:
		return frame.Replace(t.relation(k.Replace.Input), k.Replace.Cols, each(k.Replace.Replacements, func(r *pb.NAReplace_Replacement) frame.Replacement {
			return frame.Replacement{Old: t.literal(r.OldValue), New: t.literal(r.NewValue)}
		}))
	case *pb.Relation_Describe:
		input := t.relation(k.Describe.Input)
		if len(k.Describe.Cols) > 0 {
			input = &syntax.Select{Input: input, Items: each(k.Describe.Cols, t.columnNamed)}
		}
		return frame.Summary(input, []string{"count", "mean", "stddev", "min", "max"})
	case *pb.Relation_Summary:
		return frame.Summary(t.relation(k.Summary.Input), k.Summary.Statistics)
	case *pb.Relation_Crosstab:
		c := k.Crosstab
		return frame.Crosstab(t.relation(c.Input), t.columnNamed(c.Col1), t.columnNamed(c.Col2), c.Col1+"_"+c.Col2)
	case *pb.Relation_Cov:
		return frame.Covariance(t.relation(k.Cov.Input), t.columnNamed(k.Cov.Col1), t.columnNamed(k.Cov.Col2))
	case *pb.Relation_Corr:
		if method := orElse(k.Corr.Method, "pearson"); !strings.EqualFold(method, "pearson") {
			t.fail(fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "The only method of corr is pearson, not %q.", method))
		}
		return frame.Correlation(t.relation(k.Corr.Input), t.columnNamed(k.Corr.Col1), t.columnNamed(k.Corr.Col2))
	case *pb.Relation_ApproxQuantile:
		q := k.ApproxQuantile
		return frame.Quantiles(t.relation(q.Input), each(q.Cols, t.columnNamed), q.Probabilities, q.RelativeError)
	case *pb.Relation_FreqItems:
		f := k.FreqItems
		return frame.FrequentItems(t.relation(f.Input), each(f.Cols, t.columnNamed), orElse(f.Support, 0.01))
	case *pb.Relation_SampleBy:
		s := k.SampleBy
		return frame.SampleBy(t.relation(s.Input), t.expr(s.Col), orElse(s.Seed, rand.Int64()), each(s.Fractions, func(f *pb.StatSampleBy_Fraction) frame.Stratum {
			return frame.Stratum{Value: t.literal(f.Stratum), Fraction: f.Fraction}
		}))
	case *pb.Relation_Transpose:
		return t.source(frame.Transpose(t.relation(k.Transpose.Input), t.exprs(k.Transpose.IndexColumns), t.rows))
	}
	t.fail(unsupported(r, "rel_type"))
	return nil
}
