package sql

import "tarn/dataframe/syntax"

// rowChange takes DELETE, UPDATE or MERGE after a WITH, which may be nil. It returns nil if none comes next.
func (p *parser) rowChange(with *syntax.With) syntax.Statement {
	switch {
	case p.accept("DELETE"):
		p.expect("FROM")
		return &syntax.Delete{With: with, Target: p.changedTable(), Condition: p.conditionAfter("WHERE")}
	case p.accept("UPDATE"):
		return &syntax.Update{With: with, Target: p.changedTable(), Set: p.assignments(), Condition: p.conditionAfter("WHERE")}
	case p.accept("MERGE"):
		return p.merge(with)
	}
	return nil
}

func (p *parser) conditionAfter(keyword string) syntax.Expr {
	if p.accept(keyword) {
		return p.expr()
	}
	return nil
}

func (p *parser) changedTable() syntax.Query {
	var target syntax.Query = p.tableName()
	if start := p.peek(0); start.key != "SET" {
		target = p.aliased(target)
		if alias, ok := target.(*syntax.Aliased); ok && alias.Columns != nil {
			p.fail(start, "COLUMN_ALIASES_NOT_ALLOWED", "The table that a statement changes cannot have its columns renamed.")
		}
	}
	return target
}

func (p *parser) assignments() []syntax.Assignment {
	p.expect("SET")
	return list(p, func() syntax.Assignment {
		column := p.columnName()
		if !p.accept("==") {
			p.expect("=")
		}
		return syntax.Assignment{Column: column, Value: p.expr()}
	})
}

func (p *parser) merge(with *syntax.With) syntax.Statement {
	merge := &syntax.Merge{With: with, SchemaEvolution: p.accept("WITH", "SCHEMA", "EVOLUTION")}
	p.expect("INTO")
	merge.Target = p.changedTable()
	p.expect("USING")
	merge.Source = p.relation()
	p.expect("ON")
	merge.Condition = p.expr()
	if !p.is("WHEN") {
		p.fail(p.peek(0), "MERGE_WITHOUT_WHEN", "A MERGE needs at least one WHEN clause.")
	}
	for p.accept("WHEN") {
		switch {
		case p.accept("MATCHED"):
			merge.Matched = append(merge.Matched, p.updateOrDelete(true))
		case p.accept("NOT", "MATCHED", "BY", "SOURCE"):
			merge.NotMatchedBySource = append(merge.NotMatchedBySource, p.updateOrDelete(false))
		default:
			p.expect("NOT", "MATCHED")
			p.accept("BY", "TARGET")
			merge.NotMatched = append(merge.NotMatched, p.insertClause())
		}
	}
	return merge
}

func (p *parser) updateOrDelete(hasSource bool) syntax.MergeClause {
	clause := syntax.MergeClause{Condition: p.conditionAfter("AND")}
	p.expect("THEN")
	if clause.Delete = p.accept("DELETE"); clause.Delete {
		return clause
	}
	p.expect("UPDATE")
	if clause.Star = hasSource && p.accept("SET", "*"); !clause.Star {
		clause.Set = p.assignments()
	}
	return clause
}

func (p *parser) insertClause() syntax.MergeClause {
	clause := syntax.MergeClause{Condition: p.conditionAfter("AND")}
	p.expect("THEN", "INSERT")
	if clause.Star = p.accept("*"); clause.Star {
		return clause
	}
	columns, start := enclosed(p, p.columnName), p.peek(0)
	p.expect("VALUES")
	values := enclosed(p, p.expr)
	if len(values) != len(columns) {
		p.fail(start, "MERGE_INSERT_VALUE_COUNT_MISMATCH", "INSERT names %d columns, and gives %d values.", len(columns), len(values))
		return clause
	}
	for i, column := range columns {
		clause.Set = append(clause.Set, syntax.Assignment{Column: column, Value: values[i]})
	}
	return clause
}
