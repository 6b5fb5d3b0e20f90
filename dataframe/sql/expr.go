package sql

import (
	"strings"
	"unicode/utf8"

	"tarn/dataframe/syntax"
)

func call(at *token, name string, args ...syntax.Expr) *syntax.Call {
	return &syntax.Call{Name: name, Args: args, Position: at.position()}
}

// namedExpr takes an expression and its alias, if it has one.
func (p *parser) namedExpr() syntax.Expr {
	value := p.expr()
	if p.accept("AS") {
		if p.is("(") {
			return &syntax.Alias{Value: value, Names: enclosed(p, p.identifier)}
		}
	} else if !p.peek(0).isName() || p.atClause() {
		return value
	}
	return syntax.As(value, p.identifier())
}

// atClause reports whether the next word starts a clause, and so is no alias.
func (p *parser) atClause() bool {
	next := p.peek(1)
	switch p.peek(0).key {
	case "FROM", "SELECT":
		return true
	case "GROUP", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE":
		return next.key == "BY"
	case "WINDOW":
		return next.isName() && p.peek(2).key == "AS"
	case "FOR":
		return next.key == "(" || p.peek(2).key == "IN"
	case "WHERE", "HAVING", "LIMIT", "OFFSET", "UNION", "INTERSECT", "EXCEPT", "MINUS", "LATERAL":
		return !next.isOneOf(",", "FROM", ")")
	}
	return false
}

func (p *parser) expr() syntax.Expr {
	return p.connected("OR", func() syntax.Expr { return p.connected("AND", p.negation) })
}

func (p *parser) connected(keyword string, operand func() syntax.Expr) syntax.Expr {
	start := p.peek(0)
	first := operand()
	if !p.is(keyword) {
		return first
	}
	operands := []syntax.Expr{first}
	for p.accept(keyword) {
		operands = append(operands, operand())
	}
	return balanced(start, strings.ToLower(keyword), operands)
}

// balanced joins operands into a shallow tree of the same shape as Spark's,
// which shows in generated column names.
func balanced(at *token, operator string, operands []syntax.Expr) syntax.Expr {
	if len(operands) == 1 {
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return call(at, operator, balanced(at, operator, operands[:half]), balanced(at, operator, operands[half:]))
}

func (p *parser) negation() syntax.Expr {
	defer p.leave(p.enter())
	start := p.peek(0)
	if p.acceptOneOf("NOT", "!") != "" {
		return call(start, "not", p.negation())
	}
	return p.predicate(start, p.value())
}

func (p *parser) predicate(start *token, value syntax.Expr) syntax.Expr {
	negated := p.peek(0).isOneOf("NOT", "!") && p.peek(1).isOneOf("BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP")
	if negated {
		p.take()
	} else if p.peek(1).isOneOf(",", "FROM") {
		return value // The keyword, if it is one, is an alias.
	}
	switch keyword := p.acceptOneOf("BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP", "IS"); keyword {
	case "BETWEEN":
		low := p.value()
		p.expect("AND")
		value = call(start, "between", value, low, p.value())
	case "IN":
		value = p.in(start, value)
	case "LIKE", "ILIKE":
		return p.like(start, strings.ToLower(keyword), value, negated)
	case "RLIKE", "REGEXP":
		value = call(start, "rlike", value, p.value())
	case "IS":
		return p.isTest(start, value)
	}
	return notIf(negated, start, value)
}

func notIf(negated bool, at *token, value syntax.Expr) syntax.Expr {
	if negated {
		return call(at, "not", value)
	}
	return value
}

func (p *parser) in(start *token, value syntax.Expr) syntax.Expr {
	if p.enclosesQuery(p.at) {
		return &syntax.Subquery{Query: p.enclosedQuery(), In: rowValues(value)}
	}
	return call(start, "in", append([]syntax.Expr{value}, enclosed(p, p.expr)...)...)
}

// rowValues returns the members of `(a, b)`, or any other value alone.
func rowValues(value syntax.Expr) []syntax.Expr {
	row, ok := value.(*syntax.Call)
	if !ok || row.Name != "struct" && row.Name != "$row" {
		return []syntax.Expr{value}
	}
	values := make([]syntax.Expr, len(row.Args))
	for i, arg := range row.Args {
		if alias, ok := arg.(*syntax.Alias); ok {
			arg = alias.Value
		}
		values[i] = arg
	}
	return values
}

func (p *parser) like(start *token, name string, value syntax.Expr, negated bool) syntax.Expr {
	if p.peek(0).isOneOf("ANY", "SOME", "ALL") && p.peek(1).key == "(" {
		return p.likeMany(start, name, value, negated)
	}
	match := call(start, name, value, p.value())
	if p.accept("ESCAPE") {
		at := p.peek(0)
		escape := p.stringValue()
		if utf8.RuneCountInString(escape) != 1 {
			p.fail(at, "INVALID_ESC", "ESCAPE takes exactly one character, not %q.", escape)
		}
		match.Args = append(match.Args, syntax.String(escape))
	}
	return notIf(negated, start, match)
}

// likeMany takes the ANY (…) or ALL (…) after LIKE.
func (p *parser) likeMany(start *token, like string, value syntax.Expr, negated bool) syntax.Expr {
	name := "likeany"
	if p.take().key == "ALL" {
		name = "likeall"
	}
	if negated {
		name = "not" + name
	}
	args := append([]syntax.Expr{value}, enclosed(p, p.expr)...)
	if like == "ilike" {
		for i, arg := range args {
			args[i] = call(start, "lower", arg)
		}
	}
	return call(start, name, args...)
}

func (p *parser) isTest(start *token, value syntax.Expr) syntax.Expr {
	negated := p.acceptOneOf("NOT", "!") != ""
	switch keyword := p.acceptOneOf("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT"); keyword {
	case "NULL", "UNKNOWN":
		if negated {
			return call(start, "isnotnull", value)
		}
		return call(start, "isnull", value)
	case "TRUE", "FALSE":
		return notIf(negated, start, call(start, "<=>", value, syntax.Bool(keyword == "TRUE")))
	case "DISTINCT":
		p.expect("FROM")
		return notIf(!negated, start, call(start, "<=>", value, p.value()))
	}
	p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
	return value
}

// binaryOperator returns the function behind a symbol and how tightly it binds, or 0.
func binaryOperator(key string) (name string, strength int) {
	switch key {
	case "=", "==", "<>", "!=":
		return "=", 1
	case "<=>", "<", "<=", ">", ">=":
		return key, 1
	case "!>":
		return "<=", 1
	case "!<":
		return ">=", 1
	case "|":
		return key, 2
	case "^":
		return key, 3
	case "&":
		return key, 4
	case "<<", ">>", ">>>":
		return key, 5
	case "+", "-":
		return key, 6
	case "||":
		return "concat", 6
	case "*", "/", "%":
		return key, 7
	case "DIV":
		return "div", 7
	}
	return "", 0
}

// value takes an expression that has no AND, OR, NOT or predicate at its top.
func (p *parser) value() syntax.Expr { return p.binary(1) }

func (p *parser) binary(weakest int) syntax.Expr {
	start := p.peek(0)
	left := p.unary()
	for {
		operator := p.peek(0)
		name, strength := binaryOperator(operator.key)
		if strength < weakest || operator.key == "DIV" && p.endsOperand(1) {
			return left
		}
		p.take()
		p.link()
		left = notIf(operator.isOneOf("<>", "!="), start, call(start, name, left, p.binary(strength+1)))
	}
}

// endsOperand reports whether the token so far ahead cannot start an operand,
// which makes a keyword just before it a plain name.
func (p *parser) endsOperand(ahead int) bool {
	t := p.peek(ahead)
	if t.kind == symbolToken {
		return !t.isOneOf("(", "+", "-", "~", "!", "?", ":")
	}
	return t.kind == endToken || t.isOneOf("FROM", "AS", "IS", "AND", "OR")
}

func (p *parser) unary() syntax.Expr {
	start := p.peek(0)
	var name string
	switch {
	case start.key == "-" && p.peek(1).kind != numberToken:
		name = "-"
	case start.key == "+":
		name = "positive"
	case start.key == "~":
		name = "~"
	default:
		return p.postfix(p.primary())
	}
	defer p.leave(p.enter())
	p.take()
	return call(start, name, p.unary())
}

func (p *parser) postfix(value syntax.Expr) syntax.Expr {
	for {
		switch {
		case p.accept("["):
			value = &syntax.Extract{Value: value, Key: p.expr()}
			p.expect("]")
		case p.accept("."):
			value = &syntax.Extract{Value: value, Key: syntax.String(p.word())}
		case p.is(":") && (p.peek(1).isName() || p.peek(1).key == "["):
			value = p.variantPath(value)
		case p.accept("::"):
			value = &syntax.Cast{Value: value, Type: p.dataType(), Written: true}
		case p.is("COLLATE") && p.peek(1).isName() && !p.endsOperand(1):
			p.collation()
		default:
			return value
		}
		p.link()
	}
}

func (p *parser) primary() syntax.Expr {
	t, next := p.peek(0), p.peek(1)
	switch {
	case t.kind == numberToken || t.key == "-":
		return p.number()
	case t.kind == stringToken:
		return syntax.String(p.stringValue())
	case p.atParameter():
		return p.parameter()
	case p.accept("*"):
		return p.star(nil)
	case t.key == "(":
		return p.parenthesized()
	case !t.isName():
		p.unexpected("an expression")
		return syntax.Null()
	case next.key == "->":
		return p.lambda([]string{p.word()})
	case next.key == ".":
	case p.accept("NULL"):
		return syntax.Null()
	case t.isOneOf("TRUE", "FALSE"):
		return syntax.Bool(p.take().key == "TRUE")
	case t.key == "CASE" && !p.endsOperand(1):
		return p.caseExpr()
	case t.key == "INTERVAL" && p.atInterval():
		return p.interval()
	case t.kind == wordToken && next.kind == stringToken:
		return p.typedLiteral()
	case t.key == "EXISTS" && p.enclosesQuery(p.at+1):
		p.take()
		return &syntax.Subquery{Query: p.enclosedQuery(), Exists: true}
	case next.key == "(":
		if special := p.specialCall(); special != nil {
			return special
		}
	}
	return p.reference()
}

// reference takes a column, `t.*` or a function call.
func (p *parser) reference() syntax.Expr {
	start := p.peek(0)
	var parts []string
	for more := true; more; more = p.accept(".") {
		switch {
		case p.accept("*"):
			return p.star(parts)
		case p.is("IDENTIFIER", "("):
			parts = append(parts, p.identifierClause()...)
		case p.peek(0).kind == quotedToken && p.peek(1).key != "." && p.settings.Enabled("spark.sql.parser.quotedRegexColumnNames"):
			pattern := p.word()
			if strings.ContainsAny(pattern, `\.+*?()|[]{}^$`) {
				return &syntax.Star{Target: parts, Pattern: pattern}
			}
			parts = append(parts, pattern)
		default:
			parts = append(parts, p.word())
		}
	}
	if p.is("(") {
		return p.functionCall(start, parts)
	}
	return &syntax.Name{Parts: parts, Position: start.position()}
}

func (p *parser) star(target []string) syntax.Expr {
	star := &syntax.Star{Target: target}
	if p.is("EXCEPT", "(") && !p.enclosesQuery(p.at+1) {
		p.take()
		star.Except = enclosed(p, p.name)
	}
	return star
}

func (p *parser) parenthesized() syntax.Expr {
	start := p.peek(0)
	if p.tokenAt(int(start.match)+1).key == "->" {
		return p.lambda(enclosed(p, p.word))
	}
	if p.enclosesQuery(p.at) {
		return &syntax.Subquery{Query: p.enclosedQuery()}
	}
	items := enclosed(p, p.namedExpr)
	if len(items) > 1 {
		return call(start, "$row", items...)
	}
	if _, named := items[0].(*syntax.Alias); named {
		p.fail(start, "PARSE_SYNTAX_ERROR", "Syntax error: an alias cannot stand inside these parentheses.")
	}
	return items[0]
}

func (p *parser) lambda(params []string) syntax.Expr {
	p.expect("->")
	return &syntax.Lambda{Params: params, Body: p.expr()}
}

func (p *parser) caseExpr() syntax.Expr {
	p.take()
	var subject syntax.Expr
	if !p.is("WHEN") {
		subject = p.expr()
	}
	result := &syntax.Case{}
	for more := true; more; more = p.is("WHEN") {
		p.expect("WHEN")
		start := p.peek(0)
		condition := p.expr()
		if subject != nil {
			condition = call(start, "=", subject, condition)
		}
		p.expect("THEN")
		result.Parts = append(result.Parts, condition, p.expr())
	}
	if p.accept("ELSE") {
		result.Else = p.expr()
	}
	p.expect("END")
	return result
}
