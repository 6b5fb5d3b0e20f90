package session

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

// rowset opens the files of an OPENROWSET, by the rules of Synapse's serverless SQL.
func (a *Action) rowset(ctx context.Context, r *syntax.Rowset) (syntax.Query, error) {
	source := Source{Format: strings.ToLower(r.Options["FORMAT"]), Options: table.Options{}}
	if !slices.Contains([]string{"csv", "parquet", deltaFormat}, source.Format) {
		return nil, fault.Analysis.New("DATA_SOURCE_NOT_FOUND", "OPENROWSET needs FORMAT = 'PARQUET', 'DELTA' or 'CSV'.")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Options)) {
		if err := rowsetOption(source.Options, key, r.Options[key]); err != nil {
			return nil, err
		}
	}
	for _, written := range r.Paths {
		folder, recursive := strings.CutSuffix(a.storageURL(written), "/**")
		if source.Paths = append(source.Paths, folder); recursive && source.Format != deltaFormat {
			source.Options["recursivefilelookup"] = "true"
		}
	}
	named := source.Format != "csv" || strings.EqualFold(r.Options["HEADER_ROW"], "true")
	if source.Format == "csv" {
		source.Options["inferschema"] = strconv.FormatBool(r.Columns == nil)
	}
	opened, err := a.Read(ctx, source)
	if err != nil {
		return nil, err
	}
	return &syntax.Derived{Input: &syntax.Source{Table: opened}, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		if r.Columns == nil && named {
			return input, nil
		}
		selected := &syntax.Select{Input: input}
		add := func(name string, value syntax.Expr) {
			selected.Items = append(selected.Items, &syntax.Alias{Value: value, Names: []string{name}})
		}
		for i, column := range r.Columns {
			if named {
				i = schema.Index(column.Name)
			}
			if column.Ordinal > 0 && !named {
				i = column.Ordinal - 1
			}
			// As there, a column that the files lack is NULL.
			var value syntax.Expr = syntax.Null()
			if i >= 0 && i < len(columns) {
				value = strictCast(columns[i], column)
			}
			add(column.Name, &syntax.Cast{Value: value, Type: column.Type})
		}
		for i := 0; r.Columns == nil && i < len(columns); i++ {
			add(fmt.Sprint("C", i+1), columns[i])
		}
		return selected, nil
	}}, nil
}

// strictCast fails on a value that does not fit, as serverless SQL does, whether or not ANSI mode is on.
func strictCast(value syntax.Expr, column syntax.RowsetColumn) syntax.Expr {
	cast := &syntax.Cast{Value: value, Type: column.Type, Try: true}
	problem := syntax.String(fmt.Sprintf("OPENROWSET's column %s is %s, and cannot hold the value ", types.Quote(column.Name), column.Type.SQL()))
	return &syntax.Case{Else: cast, Parts: []syntax.Expr{
		syntax.Func("and", syntax.Func("isnotnull", value), syntax.Func("isnull", cast)),
		syntax.Func("raise_error", syntax.Func("concat", problem, &syntax.Cast{Value: value, Type: types.String})),
	}}
}

// rowsetOption puts one of OPENROWSET's options among a reader's.
func rowsetOption(options table.Options, key, value string) error {
	character := strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r").Replace(value)
	if code, err := strconv.ParseUint(value, 0, 7); err == nil && strings.HasPrefix(value, "0x") {
		character = string(rune(code))
	}
	switch {
	case key == "FORMAT", key == "PARSER_VERSION", key == "DATA_COMPRESSION", key == "FIRSTROW" && value == "1":
	case key == "ROWTERMINATOR" && (character == "\n" || character == "\r\n"), key == "CODEPAGE" && value == "65001":
	case key == "HEADER_ROW" && strings.EqualFold(value, "false"):
	case key == "HEADER_ROW" && strings.EqualFold(value, "true"), key == "FIRSTROW" && value == "2":
		options["header"] = "true"
	case key == "FIELDTERMINATOR":
		options["sep"] = character
	case key == "FIELDQUOTE":
		options["quote"] = character
	case key == "ESCAPECHAR":
		options["escape"] = character
	case key == "ROWTERMINATOR":
		options["linesep"] = character
	case key == "CODEPAGE":
		options["encoding"] = "windows-" + value
	case key == "DATA_SOURCE":
		return fault.NotSupported("OPENROWSET's DATA_SOURCE (give BULK the whole URL)")
	default:
		return fault.NotSupported("%s = %s in OPENROWSET", key, value)
	}
	return nil
}

var azureURL = regexp.MustCompile(`^(?i:https)://([\w-]+\.(dfs|blob)\.core\.windows\.net)/([^/?]+)(.*)$`)

// storageURL respells the https address of a storage account as Spark names it,
// so that the same mounts and credentials apply. A mount of the address itself comes first.
func (a *Action) storageURL(written string) string {
	parts := azureURL.FindStringSubmatch(written)
	for prefix := range a.engine.config.Workspace.Mounts {
		if strings.HasPrefix(strings.ToLower(written), strings.ToLower(prefix)) {
			return written
		}
	}
	if parts == nil {
		return written
	}
	return map[string]string{"dfs": "abfss", "blob": "wasbs"}[parts[2]] + "://" + parts[3] + "@" + parts[1] + parts[4]
}
