package types

import "strings"

// DDL returns the field as a column of CREATE TABLE: "a INT NOT NULL COMMENT 'x'".
func (f Field) DDL() string {
	text := QuoteIfNeeded(f.Name) + " " + f.Type.SQL()
	if !f.Nullable {
		text += " NOT NULL"
	}
	if comment := f.Comment(); comment != "" {
		text += " COMMENT " + QuoteString(comment)
	}
	return text
}

// QuoteString returns text as a SQL literal.
func QuoteString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
