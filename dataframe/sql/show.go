package sql

import (
	"slices"
	"strings"

	"tarn/dataframe/syntax"
)

func (p *parser) show() syntax.Statement {
	show := &syntax.Show{Pattern: "*"}
	switch {
	case p.accept("CATALOGS"):
		show.Kind = syntax.ShowCatalogs
	case p.accept("CURRENT"):
		if !p.acceptDatabase() {
			p.unexpected("DATABASE")
		}
		show.Kind = syntax.ShowCurrentDatabase
		return show
	case p.acceptOneOf("DATABASES", "SCHEMAS", "NAMESPACES") != "":
		show.Kind = syntax.ShowDatabases
	case p.accept("TABLES"):
		show.Kind = syntax.ShowTables
	case p.accept("TABLE", "EXTENDED"):
		show.Kind = syntax.ShowTableDetails
	case p.accept("VIEWS"):
		show.Kind = syntax.ShowViews
	case p.is("FUNCTIONS") || p.peek(1).key == "FUNCTIONS" && p.peek(0).isOneOf("USER", "SYSTEM", "ALL"):
		show.Kind, show.Key = syntax.ShowFunctions, strings.ToLower(p.acceptOneOf("USER", "SYSTEM"))
		p.accept("ALL")
		p.take()
	default:
		p.showOfTable(show)
		return show
	}
	show.Name = p.within()
	if p.accept("LIKE") || !p.atEnd() {
		if show.Kind == syntax.ShowFunctions {
			show.Pattern = p.wordOrString()
		} else {
			show.Pattern = p.stringValue()
		}
	}
	return show
}

// within takes `IN name` or `FROM name`, if it is there.
func (p *parser) within() []string {
	if p.acceptOneOf("IN", "FROM") == "" {
		return nil
	}
	return p.name()
}

func (p *parser) showOfTable(show *syntax.Show) {
	switch {
	case p.accept("COLUMNS"):
		if show.Kind, show.Name = syntax.ShowColumns, p.within(); show.Name == nil {
			p.unexpected("IN")
		}
		if database := p.within(); len(show.Name) == 1 {
			show.Name = slices.Concat(database, show.Name)
		}
	case p.accept("PARTITIONS"):
		show.Kind, show.Name, show.Partition = syntax.ShowPartitions, p.name(), p.partitionSpec()
	case p.accept("TBLPROPERTIES"):
		show.Kind, show.Name = syntax.ShowProperties, p.name()
		if p.accept("(") {
			show.Key = p.propertyKey()
			p.expect(")")
		}
	case p.accept("CREATE", "TABLE"):
		show.Kind, show.Name = syntax.ShowCreateTable, p.name()
	default:
		p.refuseObject("SHOW", "TABLES, DATABASES, COLUMNS or another thing to list")
	}
}

func (p *parser) describe() syntax.Statement {
	describe := &syntax.Describe{}
	// Each keyword here may also be the name of the table, if nothing follows it.
	followed := p.peek(1).kind != endToken && !p.peek(1).isOneOf(";", ".")
	switch {
	case followed && p.acceptDatabase():
		describe.Kind, describe.Extended, describe.Name = syntax.DescribeDatabase, p.accept("EXTENDED"), p.name()
	case followed && p.accept("FUNCTION"):
		describe.Kind, describe.Extended = syntax.DescribeFunction, p.accept("EXTENDED")
		if p.peek(0).kind == symbolToken {
			describe.Name = []string{p.take().key}
		} else {
			describe.Name = []string{p.propertyKey()}
		}
	case followed && p.peek(0).isOneOf("HISTORY", "DETAIL"):
		p.describeDelta(describe)
	case followed && (p.accept("QUERY") || p.is("(") || !p.is("TABLE") && p.startsQuery(p.at)):
		describe.Kind, describe.Query = syntax.DescribeQuery, p.query()
	default:
		p.accept("TABLE")
		describe.Extended = p.peek(1).isName() && p.acceptOneOf("EXTENDED", "FORMATTED") != ""
		describe.Name = p.name()
		switch {
		case p.is("PARTITION", "("):
			describe.Partition = p.partitionSpec()
		case p.is("AS", "JSON"):
			p.refuse("DESCRIBE … AS JSON")
		case !p.atEnd():
			describe.Column = p.name()
		}
	}
	return describe
}

func (p *parser) describeDelta(describe *syntax.Describe) {
	describe.Kind = syntax.DescribeDetail
	if p.take().key == "HISTORY" {
		describe.Kind = syntax.DescribeHistory
	}
	describe.Name = p.deltaName()
	if describe.Kind == syntax.DescribeHistory && p.accept("LIMIT") {
		describe.Limit = p.integer()
	}
}
