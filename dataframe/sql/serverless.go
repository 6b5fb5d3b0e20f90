package sql

import (
	"slices"
	"strings"

	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// This file holds the T-SQL with which Synapse's serverless pool queries files.

// quoteBrackets turns [a name] into `a name`, in text that calls OPENROWSET. A
// bracket that touches what comes before it is Spark's subscript, and stays.
func quoteBrackets(text string, tokens []token) (string, []token) {
	if !slices.ContainsFunc(tokens, func(t token) bool { return t.key == "OPENROWSET" }) {
		return text, tokens
	}
	quoted := []byte(text)
	for i := 1; i < len(tokens); i++ {
		open, before := &tokens[i], &tokens[i-1]
		if open.key != "[" || before.end == open.start && (before.isName() || before.isOneOf(")", "]")) {
			continue
		}
		if length := strings.IndexAny(text[open.start:], "]`\n"); length > 0 && text[int(open.start)+length] == ']' {
			quoted[open.start], quoted[int(open.start)+length] = '`', '`'
		}
	}
	return string(quoted), lex(string(quoted))
}

// top takes the TOP n of a SELECT, if it is there, and returns n.
func (p *parser) top() syntax.Expr {
	enclosed := p.is("TOP", "(")
	if !enclosed && (!p.is("TOP") || p.peek(1).kind != numberToken) {
		return nil
	}
	p.take()
	p.accept("(")
	count := syntax.Int(int32(p.integer()))
	if enclosed {
		p.expect(")")
	}
	if p.is("PERCENT") && !p.peek(1).isOneOf(",", "FROM") || p.is("WITH", "TIES") {
		p.refuse("TOP with PERCENT or WITH TIES")
	}
	return count
}

// rowset takes OPENROWSET(BULK paths, option = value, …) [WITH (columns)].
func (p *parser) rowset() syntax.Query {
	start := p.take()
	p.expect("(", "BULK")
	rowset := &syntax.Rowset{Paths: oneOrEnclosed(p, p.plainString), Options: map[string]string{}}
	for p.accept(",") {
		key := strings.ToUpper(p.identifier())
		if p.expect("="); p.peek(0).kind == stringToken || p.is("N") {
			rowset.Options[key] = p.plainString()
		} else {
			rowset.Options[key] = p.propertyValue()
		}
	}
	if p.expect(")"); p.accept("WITH") {
		rowset.Columns = enclosed(p, p.rowsetColumn)
	}
	return &syntax.Table{Name: []string{"OPENROWSET"}, Rowset: rowset, Position: start.position()}
}

// plainString takes one string as T-SQL reads it, where a backslash is no escape.
func (p *parser) plainString() string {
	if p.accept("N"); p.peek(0).kind != stringToken {
		p.unexpected("a string")
		return ""
	}
	text := p.source(p.take())
	return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
}

func (p *parser) rowsetColumn() syntax.RowsetColumn {
	column := syntax.RowsetColumn{Name: p.identifier(), Type: p.serverType()}
	if p.accept("COLLATE") {
		p.word()
	}
	switch next := p.peek(0); next.kind {
	case numberToken:
		if column.Ordinal = p.integer(); column.Ordinal < 1 {
			p.fail(next, "PARSE_SYNTAX_ERROR", "A file's columns are numbered from 1.")
		}
	case stringToken:
		p.refuse("a JSON path in OPENROWSET's WITH")
	default:
	}
	return column
}

// serverType takes a type of SQL Server's, and returns the nearest of Spark's.
func (p *parser) serverType() *types.Type {
	var t *types.Type
	switch p.peek(0).key {
	case "CHAR", "VARCHAR", "NCHAR", "NVARCHAR", "UNIQUEIDENTIFIER", "TIME":
		t = types.String
	case "BINARY", "VARBINARY":
		t = types.Binary
	case "BIT":
		t = types.Boolean
	case "TINYINT": // It runs to 255 there.
		t = types.Short
	case "FLOAT":
		t = types.Double
	case "MONEY", "SMALLMONEY":
		t = types.Decimal(19, 4)
	case "DATETIME", "DATETIME2", "SMALLDATETIME", "DATETIMEOFFSET":
		t = types.Timestamp
	default:
		return p.dataType()
	}
	if p.take(); p.accept("(") {
		if !p.accept("MAX") {
			p.integer()
		}
		p.expect(")")
	}
	return t
}
