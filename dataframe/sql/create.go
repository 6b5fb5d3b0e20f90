package sql

import (
	"maps"
	"strings"

	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

func (p *parser) create() syntax.Statement {
	if p.accept("REPLACE") {
		p.expect("TABLE")
		return p.createTable(&syntax.CreateTable{Replace: true, MustExist: true})
	}
	p.expect("CREATE")
	if p.acceptDatabase() {
		return p.createDatabase()
	}
	replace := p.accept("OR", "REPLACE")
	global := p.accept("GLOBAL")
	temporary := p.acceptOneOf("TEMPORARY", "TEMP") != ""
	switch {
	case global && !temporary:
		p.unexpected("TEMPORARY")
	case p.accept("VIEW"):
		return p.createView(&syntax.CreateView{Replace: replace, Temporary: temporary, Global: global})
	case temporary && p.is("TABLE"):
		p.refuse("CREATE TEMPORARY TABLE (use CREATE TEMPORARY VIEW)")
	case p.accept("TABLE"):
		return p.createTable(&syntax.CreateTable{Replace: replace})
	case p.is("EXTERNAL", "TABLE"):
		start, create := p.take(), &syntax.CreateTable{Replace: replace}
		p.take()
		if p.createTable(create); create.Location == "" && create.Options["path"] == "" {
			p.fail(start, "PARSE_SYNTAX_ERROR", "An EXTERNAL table needs a LOCATION. Without one, dropping it would delete its data.")
		}
		return create
	}
	p.refuseObject("CREATE", "TABLE, VIEW or DATABASE")
	return nil
}

// clauses takes clauses in any order, each at most once. take parses one and
// returns its name, or returns "" if none comes next.
func (p *parser) clauses(take func() string) {
	seen := map[string]bool{}
	for {
		start := p.peek(0)
		name := take()
		if name == "" {
			return
		}
		if seen[name] {
			p.fail(start, "DUPLICATE_CLAUSES", "The statement has %s twice. Remove one.", name)
		}
		seen[name] = true
	}
}

func (p *parser) createDatabase() syntax.Statement {
	create := &syntax.CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.name()}
	p.clauses(func() string {
		clause := p.acceptOneOf("COMMENT", "LOCATION", "WITH")
		switch clause {
		case "COMMENT":
			create.Comment = p.stringValue()
		case "LOCATION":
			create.Location = p.location()
		case "WITH":
			if !p.accept("PROPERTIES") {
				p.expect("DBPROPERTIES")
			}
			create.Properties = p.properties()
		}
		return clause
	})
	return create
}

func (p *parser) location() string {
	start := p.peek(0)
	location := p.stringValue()
	if location == "" {
		p.fail(start, "INVALID_EMPTY_LOCATION", "The LOCATION is empty. Give a path, or leave the clause out.")
	}
	return location
}

func (p *parser) createTable(create *syntax.CreateTable) syntax.Statement {
	if !create.Replace {
		create.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	}
	create.Name = p.name()
	checks := map[string]string{}
	if p.accept("LIKE") {
		create.Like = p.name()
	} else if p.is("(") && !p.enclosesQuery(p.at) {
		create.Columns = p.tableColumns(checks)
	}
	p.clauses(func() string { return p.tableClause(create) })
	if len(checks) > 0 {
		maps.Copy(checks, create.Properties)
		create.Properties = checks
	}
	if start := p.peek(0); create.Like == nil && (p.accept("AS") || p.is("(") || p.startsQuery(p.at)) {
		if create.Columns != nil {
			p.fail(start, "PARSE_SYNTAX_ERROR", "A table made AS SELECT takes its columns from the query. Remove the column list.")
		}
		create.Query = p.query()
	}
	return create
}

// tableColumns allows a comma after the last column, which Spark does not. It
// puts CHECK constraints in checks, as properties, unless that is nil.
func (p *parser) tableColumns(checks map[string]string) types.Schema {
	p.expect("(")
	var columns types.Schema
	for more := true; more; more = p.accept(",") && !p.is(")") {
		switch start := p.peek(0); {
		case p.is("PRIMARY", "KEY") || p.is("FOREIGN", "KEY") || p.is("CHECK", "(") || p.is("UNIQUE", "("):
			p.refuse("a constraint other than CONSTRAINT name CHECK (condition)")
		case checks != nil && p.is("CONSTRAINT") && p.peek(2).isOneOf("PRIMARY", "FOREIGN", "CHECK", "UNIQUE"):
			check := p.constraint()
			key := syntax.ConstraintPrefix + strings.ToLower(check.Name)
			if checks[key] != "" {
				p.fail(start, "DUPLICATE_KEY", "The constraint %s is given twice.", check.Name)
			}
			checks[key] = check.Text
		default:
			columns = append(columns, p.column())
		}
	}
	p.expect(")")
	return columns
}

func (p *parser) format() string { return strings.ToLower(strings.Join(p.name(), ".")) }

func (p *parser) tableClause(create *syntax.CreateTable) string {
	clause := p.peek(0).key
	switch {
	case p.accept("USING"):
		create.Format = p.format()
	case p.accept("STORED", "AS"):
		if !p.peek(0).isOneOf("PARQUET", "ORC") {
			p.refuse("Hive's STORED AS " + p.peek(0).key + " (write USING and a format)")
		}
		create.Format, clause = p.format(), "USING"
	case p.accept("OPTIONS"):
		create.Options = table.NewOptions(p.properties())
	case p.accept("PARTITIONED", "BY"):
		create.PartitionBy = enclosed(p, func() string { return p.partitionColumn(create) })
	case p.accept("LOCATION"):
		create.Location = p.location()
	case p.accept("COMMENT"):
		create.Comment = p.stringValue()
	case p.accept("TBLPROPERTIES"):
		create.Properties = p.properties()
	case p.peek(0).isOneOf("CLUSTERED", "CLUSTER", "SKEWED", "STORED", "ROW", "DEFAULT", "SHALLOW", "DEEP"):
		p.refuse(clause + " " + p.peek(1).key + " in CREATE TABLE")
	default:
		return ""
	}
	return clause
}

func (p *parser) partitionColumn(create *syntax.CreateTable) string {
	switch next := p.peek(1); {
	case next.key == "(":
		p.refuse("partitioning by a transform such as " + p.source(p.peek(0)) + "(…)")
	case next.isName():
		column := p.column()
		create.Columns = append(create.Columns, column)
		return column.Name
	}
	return p.identifier()
}

func (p *parser) createView(create *syntax.CreateView) syntax.Statement {
	start := p.peek(0)
	create.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	if create.IfNotExists && create.Replace {
		p.fail(start, "CREATE_VIEW_WITH_IF_NOT_EXISTS_AND_REPLACE", "A view cannot have both OR REPLACE and IF NOT EXISTS.")
	}
	create.Name = p.name()
	if open := p.peek(0); create.Temporary && (open.key == "USING" || open.key == "(" && p.tokenAt(int(open.match)+1).key == "USING") {
		return p.createSourceView(&syntax.CreateSourceView{Name: create.Name, Replace: create.Replace, Global: create.Global})
	}
	if p.is("(") {
		create.Columns = enclosed(p, func() syntax.ViewColumn {
			column := syntax.ViewColumn{Name: p.identifier()}
			if p.accept("COMMENT") {
				column.Comment = p.stringValue()
			}
			return column
		})
	}
	p.clauses(func() string {
		clause := p.acceptOneOf("COMMENT", "TBLPROPERTIES", "WITH")
		switch clause {
		case "COMMENT":
			create.Comment = p.stringValue()
		case "TBLPROPERTIES":
			create.Properties = p.properties()
		case "WITH":
			if !p.accept("SCHEMA", "COMPENSATION") { // That is the default.
				p.refuse("WITH SCHEMA, other than COMPENSATION, in CREATE VIEW")
			}
		}
		return clause
	})
	p.expect("AS")
	first := p.at
	if !create.Temporary {
		// Only the text is stored, and a marker in it would have no value when it is read.
		p.params = Params{}
	}
	create.Query = p.query()
	create.Text = p.sourceFrom(first)
	return create
}

func (p *parser) createSourceView(create *syntax.CreateSourceView) syntax.Statement {
	if p.is("(") {
		create.Columns = p.tableColumns(nil)
	}
	p.expect("USING")
	create.Format = p.format()
	if p.accept("OPTIONS") {
		create.Options = table.NewOptions(p.properties())
	}
	return create
}

// properties takes `(key [=] value, …)`.
func (p *parser) properties() map[string]string {
	properties := map[string]string{}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		start := p.peek(0)
		key := p.propertyKey()
		if _, twice := properties[key]; twice {
			p.fail(start, "DUPLICATE_KEY", "The key %s is given twice.", key)
		}
		p.accept("=")
		properties[key] = p.propertyValue()
	}
	p.expect(")")
	return properties
}

func (p *parser) propertyKey() string {
	if p.peek(0).kind == stringToken {
		return p.unescape(p.take()) // Only one string: the next is the value.
	}
	return strings.Join(p.name(), ".")
}

func (p *parser) propertyValue() string {
	if p.peek(0).isOneOf("TRUE", "FALSE") {
		return strings.ToLower(p.take().key)
	}
	if p.peek(0).kind == numberToken || p.is("-") && p.peek(1).kind == numberToken {
		return p.acceptOneOf("-") + p.source(p.take())
	}
	return p.stringValue()
}
