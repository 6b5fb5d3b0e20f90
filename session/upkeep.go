package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/catalog"
	"tarn/lake/delta"
	"tarn/lake/delta/dml"
	"tarn/lake/store"
)

const missingDelta = "DELTA_MISSING_DELTA_TABLE"

// requireDelta returns the entry of a Delta table, for an operation that no other
// kind can take. Spark's class for a folder with no table differs by operation.
func (a *Action) requireDelta(ctx context.Context, name []string, operation, folderClass string) (*catalog.Table, error) {
	entry, err := a.requireTable(ctx, name, operation)
	if err != nil {
		return nil, err
	} else if entry.Format != deltaFormat {
		return nil, fault.Analysis.New("DELTA_ONLY_OPERATION", "%s is not a Delta table, which %s needs. It is %s.", quotedName(entry), operation, entry.Format)
	} else if !isPath(entry) {
		return entry, nil
	}
	if isDelta, err := delta.IsTable(ctx, entry.Location); isDelta || err != nil {
		return entry, err
	}
	return nil, fault.Analysis.New(folderClass, "%s is not a Delta table, which %s needs.%s", entry.Location, operation, entry.Location.Advice())
}

// CheckDelta fails unless a name is that of a Delta table, as DeltaTable.forName and forPath do.
func (a *Action) CheckDelta(ctx context.Context, name []string) error {
	_, err := a.requireDelta(ctx, name, "DeltaTable", missingDelta)
	if failure, is := errors.AsType[*fault.Error](err); is && failure.Exception == fault.Analysis {
		failure.Class = missingDelta
	}
	return err
}

// ResultSchema returns, without running it, the columns that a statement which changes a Delta table answers with.
func ResultSchema(statement syntax.Statement) types.Schema {
	switch statement.(type) {
	case *syntax.Delete, *syntax.Update:
		return dml.ResultSchema(false)
	case *syntax.Merge:
		return dml.ResultSchema(true)
	case *syntax.Optimize:
		return delta.OptimizeSchema()
	case *syntax.Restore:
		return delta.RestoreSchema()
	}
	return nil
}

// IsDeltaTable reports whether a path is the folder of a Delta table.
func (a *Action) IsDeltaTable(ctx context.Context, path string) (bool, error) {
	folder, err := a.location(path, nil)
	if folder.IsZero() {
		return false, err
	}
	return delta.IsTable(ctx, folder)
}

func (a *Action) describeDelta(ctx context.Context, s *syntax.Describe) (*table.Memory, error) {
	if s.Kind == syntax.DescribeDetail {
		return a.describeDetail(ctx, s.Name)
	}
	entry, err := a.requireDelta(ctx, s.Name, "DESCRIBE HISTORY", "DELTA_TABLE_ONLY_OPERATION")
	if err != nil {
		return nil, err
	}
	t, err := delta.Open(ctx, entry.Location, nil, a.Settings)
	if err != nil {
		return nil, err
	}
	return t.History(ctx, s.Limit)
}

func (a *Action) describeDetail(ctx context.Context, name []string) (*table.Memory, error) {
	entry, err := a.requireTable(ctx, name, "DESCRIBE DETAIL")
	if err != nil {
		return nil, err
	}
	shown := strings.Join(fullName(entry), ".")
	if isPath(entry) {
		shown = ""
	} else if entry.Format != deltaFormat {
		return delta.PlainDetail(delta.Plain{
			Format: entry.Format, Name: shown, Comment: entry.Comment, Location: entry.Location,
			Created: entry.Created, PartitionBy: entry.PartitionBy, Properties: entry.Properties,
		}), nil
	}
	t, err := delta.Open(ctx, entry.Location, nil, a.Settings)
	if fault.ClassOf(err) == missingDelta && isPath(entry) {
		return delta.PlainDetail(delta.Plain{Location: entry.Location}), nil
	} else if err != nil {
		return nil, err
	}
	return t.Detail(ctx, shown)
}

func (a *Action) vacuum(ctx context.Context, s *syntax.Vacuum) (*table.Memory, error) {
	entry, err := a.requireDelta(ctx, s.Name, "VACUUM", missingDelta)
	if err != nil {
		return nil, err
	}
	inside, err := a.engine.catalog.Inside(ctx, entry.Location)
	if err != nil {
		return nil, err
	}
	var others []store.Path
	for _, t := range inside {
		others = append(others, t.Location)
	}
	return delta.NewLog(entry.Location).Vacuum(ctx, s.Hours, s.DryRun, a.Settings, others...)
}

func (a *Action) restore(ctx context.Context, s *syntax.Restore) (*table.Memory, error) {
	entry, err := a.requireDelta(ctx, s.Table.Name, "RESTORE", missingDelta)
	if err != nil {
		return nil, err
	}
	when := *s.Table
	for _, clause := range []*syntax.Expr{&when.Version, &when.Timestamp} {
		if *clause == nil {
			continue
		}
		value, err := a.Rows(ctx, &syntax.Select{Input: syntax.OneRow(), Items: []syntax.Expr{*clause}})
		if err != nil {
			return nil, err
		}
		if len(value.Batches) != 1 || value.Batches[0].Len != 1 || value.Batches[0].Columns[0].IsNull(0) {
			return nil, fault.Analysis.New("INVALID_TIME_TRAVEL_SPEC", "RESTORE needs one version or time, which is not NULL.")
		}
		*clause = &syntax.Literal{Value: value.Batches[0].Columns[0].Row(0)}
	}
	defer a.engine.cache.invalidate(entry.Location)
	return delta.NewLog(entry.Location).Restore(ctx, a.travelOptions(&when), a.Settings)
}

func (a *Action) optimizeTable(ctx context.Context, s *syntax.Optimize) (*table.Memory, error) {
	entry, err := a.requireDelta(ctx, s.Name, "OPTIMIZE", missingDelta)
	if err != nil {
		return nil, err
	}
	return delta.NewLog(entry.Location).Optimize(ctx, delta.Optimization{
		Where: s.Where, ZOrderBy: s.ZOrderBy, Sort: a.sortByLast, Settings: a.Settings,
		Choose: func(ctx context.Context, partitions *table.Memory) ([]bool, error) {
			return a.partitionsWhere(ctx, partitions, s.Where)
		},
	})
}

// partitionsWhere says which rows of partition values meet all of some conditions.
func (a *Action) partitionsWhere(ctx context.Context, partitions *table.Memory, conditions []string) (meets []bool, err error) {
	var all syntax.Expr = syntax.Bool(true)
	for _, text := range conditions {
		condition, err := sql.ParseExpr(text, a.Settings)
		if err != nil {
			return nil, err
		}
		all = syntax.Func("and", all, condition)
	}
	rows, err := a.Rows(ctx, &syntax.Select{Input: &syntax.Source{Table: partitions}, Items: []syntax.Expr{all}})
	if strings.HasPrefix(fault.ClassOf(err), "UNRESOLVED_COLUMN") {
		return nil, fault.Analysis.New("DELTA_NON_PARTITION_COLUMN_REFERENCE",
			"OPTIMIZE chooses whole partitions, so its WHERE may name only the partition columns: (%s).", strings.Join(partitions.Fields.Names(), ", "))
	} else if err != nil {
		return nil, err
	}
	for _, b := range rows.Batches {
		for row := range b.Len {
			meets = append(meets, !b.Columns[0].IsNull(row) && vector.Get[bool](b.Columns[0], row))
		}
	}
	if len(meets) != partitions.Batches[0].Len {
		return nil, fault.Analysis.New("INVALID_WHERE_CONDITION", "The WHERE of OPTIMIZE cannot hold an aggregate or a generator.")
	}
	return meets, nil
}

func (a *Action) sortByLast(ctx context.Context, rows table.Table, emit table.Emit) error {
	schema := rows.Schema()
	key := &syntax.SortKey{Value: syntax.Column(schema[len(schema)-1].Name)}
	sorted, err := a.Analyze(ctx, &syntax.Sort{Input: &syntax.Source{Table: rows}, Keys: []*syntax.SortKey{key}})
	if err != nil {
		return err
	}
	return a.Stream(ctx, sorted, emit)
}

// Convert runs CONVERT TO DELTA, and returns the name that the table has afterwards.
func (a *Action) Convert(ctx context.Context, s *syntax.Convert) ([]string, error) {
	release, err := a.lockTable(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	defer release()
	entry, err := a.requireTable(ctx, s.Name, "CONVERT TO DELTA")
	switch {
	case err != nil:
		return nil, err
	case entry.Format == deltaFormat && !isPath(entry):
		return s.Name, nil
	case entry.Format != "parquet" && entry.Format != deltaFormat:
		return nil, fault.Analysis.New("DELTA_CONVERT_NON_PARQUET_TABLE", "%s is %s, and only Parquet converts in place. Read it and write it as Delta instead.", quotedName(entry), entry.Format)
	}
	conversion := delta.Conversion{
		Target:     delta.Target{Folder: entry.Location, Schema: entry.Schema, Properties: entry.Properties, Comment: entry.Comment, Settings: a.Settings},
		Partitions: s.PartitionBy, Statistics: !s.NoStatistics, Dropped: entry.Dropped,
	}
	defer a.engine.cache.invalidate(entry.Location)
	if isPath(entry) {
		return []string{deltaFormat, entry.Name}, delta.Convert(ctx, conversion)
	}
	conversion.Name, conversion.Partitions = quotedName(entry), nil
	for _, name := range entry.PartitionBy {
		conversion.Partitions = append(conversion.Partitions, entry.Schema[entry.Schema.Index(name)])
	}
	if s.PartitionBy != nil && !slices.EqualFunc(s.PartitionBy, conversion.Partitions, func(given, own types.Field) bool {
		return strings.EqualFold(given.Name, own.Name) && given.Type.Equal(own.Type)
	}) {
		return nil, fault.Analysis.New("DELTA_UNEXPECTED_PARTITION_SCHEMA_FROM_USER", "%s is partitioned by %s. Leave PARTITIONED BY out.", quotedName(entry), types.Struct(conversion.Partitions...))
	}
	// If a crash comes between the two steps, the statement finishes when it is run again.
	if err := delta.Convert(ctx, conversion); err != nil {
		return nil, err
	}
	defer a.engine.cache.forgetTable(entry)
	return s.Name, a.engine.catalog.ReplaceTable(ctx, &catalog.Table{
		Database: entry.Database, Name: entry.Name, Kind: entry.Kind, Format: deltaFormat, Location: entry.Location, Created: entry.Created,
	})
}
