package eval

import "tarn/dataframe/vector"

// entryCache is a node's value for each entry of the dictionary that its column last had.
type entryCache struct {
	dict     *vector.Vector
	constant bool
	// rows counts the rows that have used dict.
	rows   int
	values *vector.Vector
	failed bool
}

// byEntry computes a node that depends on at most one column from that column's
// dictionary. It returns nil if the node must be computed from the rows.
func (p *Program) byEntry(n *node, f *frame) (*vector.Vector, error) {
	if n.perRow || n.sole == n || p.mem == nil {
		return nil, nil
	}
	var dict *vector.Vector
	constant := true
	if n.sole != nil {
		source := n.sole.computed.value
		if source == nil || source.Dict == nil {
			return nil, nil
		}
		dict, constant = source.Dict, source.Index == nil
	}
	cache := &n.entries
	if cache.dict != dict || cache.constant != constant {
		*cache = entryCache{dict: dict, constant: constant}
	}
	if cache.values == nil {
		entries := 1
		if !constant {
			entries = dict.Len
		}
		// Waiting until the rows have cost as much as the entries would bounds
		// the waste on a dictionary that few rows use.
		if cache.rows += f.len; cache.failed || cache.rows < entries || cache.rows == 1 {
			return nil, nil
		}
		var err error
		if cache.values, err = p.computeEntries(n, dict, entries); err != nil {
			// The entry at fault may be one that no row uses. If one does, the rows fail too.
			cache.failed = true
			return nil, p.ctx.Err()
		}
	}
	if constant {
		return p.mem.Constant(cache.values, f.len), nil
	}
	column, err := p.value(n.sole, f)
	if err != nil {
		return nil, err
	}
	out := p.mem.View(column)
	out.Type, out.Dict = cache.values.Type, cache.values
	return out, nil
}

func (p *Program) computeEntries(n *node, dict *vector.Vector, entries int) (*vector.Vector, error) {
	p.mem = nil
	defer func() { p.mem = &p.arena }()
	f := p.newFrame(nil, nil, entries)
	if column := n.sole; column != nil {
		defer func(saved memo) { column.computed = saved }(column.computed)
		column.computed = memo{f.id, p.mem.Slice(dict, 0, entries)}
	}
	v, err := p.compute(n, f)
	if err != nil {
		return nil, err
	}
	values := vector.Empty(n.expr.Type())
	values.AppendAll(v)
	return values, nil
}
