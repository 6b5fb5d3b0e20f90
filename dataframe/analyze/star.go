package analyze

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/function/javaregex"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// expandStars replaces each `*` in a list by the columns that it stands for.
func (b *binder) expandStars(exprs []syntax.Expr) ([]syntax.Expr, error) {
	out := make([]syntax.Expr, 0, len(exprs))
	for _, e := range exprs {
		star, ok := e.(*syntax.Star)
		if !ok {
			out = append(out, e)
			continue
		}
		values, err := b.star(star)
		if err != nil {
			return nil, err
		}
		out = append(out, pick(values, asSyntax)...)
	}
	return out, nil
}

func (b *binder) star(e *syntax.Star) ([]value, error) {
	values, err := b.starTarget(e)
	if err != nil {
		return nil, err
	}
	if e.Pattern != "" {
		if values, err = b.matching(values, e.Pattern); err != nil {
			return nil, err
		}
	}
	for _, parts := range e.Except {
		if values, err = b.except(values, parts); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// matching keeps the values whose whole name matches a Java pattern.
func (s scope) matching(values []value, pattern string) ([]value, error) {
	if pattern = "^(?:" + pattern + ")$"; !s.settings.CaseSensitive {
		pattern = "(?i)" + pattern
	}
	compiled, err := javaregex.Compile(pattern)
	if err != nil {
		return nil, err
	}
	var kept []value
	for _, v := range values {
		matches, err := compiled.Contains(v.name)
		if err != nil {
			return nil, err
		}
		if matches {
			kept = append(kept, v)
		}
	}
	return kept, nil
}

func (b *binder) starTarget(e *syntax.Star) ([]value, error) {
	if e.Frame != nil {
		if sightings := findFrame(b.input, *e.Frame, 0); len(sightings) > 0 {
			nearest := slices.MinFunc(sightings, func(x, y sighting) int { return x.depth - y.depth })
			return b.inReach(nearest.frame.attrs)
		}
	}
	if len(e.Target) == 0 {
		return b.inReach(b.input.attrs)
	}
	// The keys that USING merged come first, as they do in Spark.
	var attrs []attr
	for _, a := range slices.Concat(b.input.hidden, b.input.attrs) {
		if !a.ofFile && b.qualifies(a, e.Target) && !slices.ContainsFunc(attrs, func(other attr) bool { return other.column == a.column }) {
			attrs = append(attrs, a)
		}
	}
	if attrs != nil {
		return b.inReach(attrs)
	}
	v, err := b.name(&syntax.Name{Parts: e.Target})
	if err != nil && b.outer != nil {
		values, err := b.outer.starTarget(e)
		return pick(values, func(v value) value { return v.named(v.name) }), err
	}
	if err != nil {
		return nil, fault.Analysis.New("CANNOT_RESOLVE_STAR_EXPAND", "%s.* names no table and no struct here.", types.Quote(e.Target...))
	}
	if v.Type().Kind != types.KindStruct {
		return nil, fault.Analysis.New("_LEGACY_ERROR_TEMP_1050", "%s.* needs a struct, but the column is %s.", types.Quote(e.Target...), v.Type().SQL())
	}
	return b.fields(v)
}

// inReach returns the input's values for attributes that it has taken from an ancestor.
func (b *binder) inReach(attrs []attr) ([]value, error) {
	return each(attrs, func(wanted attr) (value, error) {
		m, _ := b.inInput(func(attrs []attr) (*match, error) {
			i := slices.IndexFunc(attrs, func(a attr) bool { return a.column == wanted.column && a.name == wanted.name })
			if i < 0 {
				i = slices.IndexFunc(attrs, func(a attr) bool { return a.id == wanted.id })
			}
			if i < 0 {
				return nil, nil
			}
			return &match{value: attrs[i].value()}, nil
		})
		if m == nil {
			return value{}, b.noSuchColumn([]string{wanted.name}, b.input.attrs)
		}
		return m.value, nil
	})
}

// except takes a column, or a field inside one, out of the expansion of a star.
func (b *binder) except(values []value, parts []string) ([]value, error) {
	attrs := pick(values, func(v value) attr {
		if v.attr != nil {
			return *v.attr
		}
		return newAttr(types.Field{Name: v.name, Type: v.Type()})
	})
	m, err := b.find(attrs, parts)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, b.noSuchColumn(parts, attrs)
	}
	i := slices.IndexFunc(attrs, func(a attr) bool { return a.column == m.value.attr.column })
	if len(m.rest) == 0 {
		return slices.Delete(values, i, i+1), nil
	}
	trimmed, err := b.withField(values[i], m.rest, nil)
	values[i] = trimmed.named(values[i].name)
	return values, err
}
