package sql

import (
	"strings"

	"tarn/dataframe/syntax"
)

// functionCall takes what follows a function's name.
func (p *parser) functionCall(start *token, name []string) syntax.Expr {
	c := p.arguments(start, name)
	if p.accept("WITHIN", "GROUP") {
		p.expect("(", "ORDER", "BY")
		c.WithinGroup = list(p, p.sortKey)
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	p.nullTreatment(c)
	if p.is("OVER") && !p.endsOperand(1) {
		p.take()
		return &syntax.Over{Func: c, Window: p.windowSpec()}
	}
	return c
}

func (p *parser) arguments(start *token, name []string) *syntax.Call {
	c := call(start, strings.ToLower(strings.Join(name, ".")))
	p.expect("(")
	if p.is("DISTINCT", "*") || p.peek(0).isOneOf("DISTINCT", "ALL") && !p.endsOperand(1) {
		c.Distinct = p.take().key == "DISTINCT"
	}
	if c.Name == "count" && !c.Distinct && p.accept("*", ")") {
		c.Args = []syntax.Expr{syntax.Int(1)}
		return c
	}
	if !p.is(")") {
		c.Args = list(p, p.argument)
	}
	p.nullTreatment(c)
	p.expect(")")
	return c
}

func (p *parser) argument() syntax.Expr {
	if p.peek(1).key == "=>" {
		name := p.word()
		p.take()
		return &syntax.NamedArg{Name: name, Value: p.expr()}
	}
	return p.expr()
}

func (p *parser) nullTreatment(c *syntax.Call) {
	if p.peek(0).isOneOf("IGNORE", "RESPECT") && p.peek(1).key == "NULLS" {
		c.IgnoreNulls = p.take().key == "IGNORE"
		p.take()
	}
}

// specialCall takes a function that has a syntax of its own. For any other it
// takes nothing and returns nil.
func (p *parser) specialCall() syntax.Expr {
	start := p.peek(0)
	var inside func(start *token) syntax.Expr
	switch start.key {
	case "CAST", "TRY_CAST":
		inside = p.castArguments
	case "STRUCT":
		inside = p.structArguments
	case "TRIM":
		inside = p.trimArguments
	case "SUBSTRING", "SUBSTR", "POSITION", "OVERLAY":
		inside = p.keywordArguments
	case "EXTRACT":
		if p.peek(3).key == "FROM" {
			inside = p.extractArguments
		}
	case "TIMESTAMPADD", "DATEADD", "DATE_ADD", "TIMESTAMPDIFF", "DATEDIFF", "DATE_DIFF", "TIMEDIFF":
		if p.peek(3).key == "," && p.countArguments(p.at+1) == 3 {
			inside = p.unitArguments
		}
	}
	if inside == nil {
		return nil
	}
	defer p.leave(p.enter())
	p.expect(start.key, "(")
	result := inside(start)
	p.expect(")")
	return result
}

// countArguments counts the items in the parentheses that token open starts.
func (p *parser) countArguments(open int) int {
	count := 1
	for i := open + 1; i < int(p.tokens[open].match); i++ {
		switch p.tokens[i].key {
		case "(":
			i = int(p.tokens[i].match)
		case ",":
			count++
		}
	}
	return count
}

func (p *parser) castArguments(start *token) syntax.Expr {
	value := p.expr()
	p.expect("AS")
	return &syntax.Cast{Value: value, Type: p.dataType(), Try: start.key == "TRY_CAST", Written: true}
}

func (p *parser) structArguments(start *token) syntax.Expr {
	if p.is(")") {
		return call(start, "struct")
	}
	return call(start, "struct", list(p, p.namedExpr)...)
}

func (p *parser) extractArguments(start *token) syntax.Expr {
	field := p.wordOrString()
	p.expect("FROM")
	return call(start, "extract", syntax.String(field), p.expr())
}

func (p *parser) wordOrString() string {
	if p.peek(0).kind == stringToken {
		return p.stringValue()
	}
	return p.word()
}

func (p *parser) trimArguments(start *token) syntax.Expr {
	c := call(start, "trim")
	sided := p.peek(0).isOneOf("BOTH", "LEADING", "TRAILING") && (p.peek(1).key == "FROM" || !p.endsOperand(1))
	if sided {
		c.Name = map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[p.take().key]
	}
	if !p.is("FROM") || p.endsOperand(1) {
		c.Args = list(p, p.expr)
	}
	if sided || p.is("FROM") {
		p.expect("FROM")
		c.Args = append(c.Args, p.expr())
	}
	return c
}

// keywordArguments takes arguments that either commas or keywords set apart.
func (p *parser) keywordArguments(start *token) syntax.Expr {
	name, keywords := "substring", []string{"FROM", "FOR"}
	first := p.expr
	switch start.key {
	case "POSITION":
		name, keywords, first = "locate", []string{"IN"}, p.value
	case "OVERLAY":
		name, keywords = "overlay", []string{"PLACING", "FROM", "FOR"}
	}
	c := call(start, strings.ToLower(start.key), first())
	for _, keyword := range keywords {
		if p.accept(keyword) {
			c.Name = name
		} else if !p.accept(",") {
			break
		}
		c.Args = append(c.Args, p.expr())
	}
	for p.accept(",") {
		c.Args = append(c.Args, p.expr())
	}
	return c
}

func (p *parser) unitArguments(start *token) syntax.Expr {
	unit := p.take()
	if !unit.isOneOf("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND") {
		p.fail(unit, "INVALID_PARAMETER_VALUE.DATETIME_UNIT",
			"The unit of %s is one of YEAR, QUARTER, MONTH, WEEK, DAY, DAYOFYEAR, HOUR, MINUTE, SECOND, MILLISECOND and MICROSECOND, without quotes.", start.key)
	}
	name := "timestampdiff"
	if strings.HasSuffix(start.key, "ADD") {
		name = "timestampadd"
	}
	p.expect(",")
	return call(start, name, append([]syntax.Expr{syntax.String(p.source(unit))}, list(p, p.expr)...)...)
}

func (p *parser) sortKey() *syntax.SortKey {
	key := &syntax.SortKey{Value: p.expr()}
	key.Descending = p.acceptOneOf("ASC", "DESC") == "DESC"
	key.NullsFirst = !key.Descending
	if p.accept("NULLS") {
		if key.NullsFirst = p.accept("FIRST"); !key.NullsFirst {
			p.expect("LAST")
		}
	}
	return key
}

func (p *parser) windowSpec() *syntax.WindowSpec {
	if !p.accept("(") {
		return &syntax.WindowSpec{Name: p.identifier()}
	}
	spec := &syntax.WindowSpec{}
	if p.peek(0).isName() && p.peek(1).key == ")" {
		spec.Name = p.word()
	}
	if p.accept("PARTITION", "BY") || p.accept("DISTRIBUTE", "BY") || p.accept("CLUSTER", "BY") {
		spec.PartitionBy = list(p, p.expr)
	}
	if p.accept("ORDER", "BY") || p.accept("SORT", "BY") {
		spec.OrderBy = list(p, p.sortKey)
	}
	if kind := p.acceptOneOf("ROWS", "RANGE"); kind != "" {
		spec.Frame = &syntax.Frame{Range: kind == "RANGE"}
		between := p.accept("BETWEEN")
		spec.Frame.Start = p.frameBound("PRECEDING")
		if between {
			p.expect("AND")
			spec.Frame.End = p.frameBound("FOLLOWING")
		}
	}
	p.expect(")")
	return spec
}

// frameBound takes one end of a frame, which can be unbounded only in one direction.
func (p *parser) frameBound(outwards string) syntax.FrameBound {
	if p.accept("CURRENT", "ROW") {
		return syntax.FrameBound{}
	}
	if p.accept("UNBOUNDED") {
		p.expect(outwards)
		return syntax.FrameBound{Unbounded: true, Preceding: outwards == "PRECEDING"}
	}
	bound := syntax.FrameBound{Offset: p.expr()}
	if bound.Preceding = p.accept("PRECEDING"); !bound.Preceding {
		p.expect("FOLLOWING")
	}
	return bound
}
