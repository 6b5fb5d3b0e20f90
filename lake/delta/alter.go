package delta

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/lake/store"
)

// Counter counts the rows of a table that meet a condition.
type Counter func(ctx context.Context, rows table.Table, condition syntax.Expr) (int64, error)

// alteration is a commit in the making that changes only what a table is.
type alteration struct {
	*write
	// next and schema become the table's metadata.
	next   metadata
	schema types.Schema
	// demands are what the rows that are already there must meet.
	demands []Check
}

// Alter commits a change to a table's columns, properties or constraints.
func Alter(ctx context.Context, folder store.Path, change syntax.TableChange, settings *types.Settings, count Counter) error {
	read, err := NewLog(folder).latestWritable(ctx)
	if err != nil {
		return err
	}
	a := &alteration{write: read.upkeep("", settings), next: *read.metadata, schema: read.layout.declared}
	a.next.Configuration = map[string]string{}
	maps.Copy(a.next.Configuration, read.metadata.Configuration)
	if err := a.apply(change); err != nil {
		return err
	}
	if err := a.redefine(a.next, a.schema, a.next.PartitionColumns); err != nil {
		return err
	}
	if err := a.checkRules(ctx, settings); err != nil {
		return dependentRule(change, err)
	}
	if err := a.checkRows(ctx, count); err != nil {
		return err
	}
	return a.commit(ctx, nil)
}

// record names the commit in the history. The parameters are keys and values in turn.
func (a *alteration) record(operation string, parameters ...string) {
	a.target.Operation, a.target.Parameters = operation, map[string]string{}
	for pair := range slices.Chunk(parameters, 2) {
		a.target.Parameters[pair[0]] = pair[1]
	}
}

func (a *alteration) apply(change syntax.TableChange) error {
	switch change := change.(type) {
	case *syntax.SetProperties:
		a.record("SET TBLPROPERTIES", "properties", jsonOf(change.Values))
		return a.setProperties(change.Values)
	case *syntax.UnsetProperties:
		a.record("UNSET TBLPROPERTIES", "properties", jsonOf(change.Keys), "ifExists", "true")
		return a.unsetProperties(change.Keys)
	case *syntax.AddConstraint:
		a.record("ADD CONSTRAINT", "name", change.Name, "expr", change.Text)
		return a.addConstraint(change)
	case *syntax.DropConstraint:
		return a.dropConstraint(change)
	case *syntax.AddColumns:
		return a.addColumns(change.Columns)
	case *syntax.DropColumns:
		return a.dropColumns(change)
	case *syntax.RenameColumn:
		a.record("RENAME COLUMN", "oldColumnPath", strings.Join(change.Name, "."), "newColumnPath", strings.Join(append(slices.Clip(change.Name[:len(change.Name)-1]), change.To), "."))
		return a.renameColumn(change.Name, change.To)
	case *syntax.ChangeColumns:
		return a.changeColumns(change.Columns)
	case *syntax.ReplaceColumns:
		a.record("REPLACE COLUMNS", "columns", jsonOf(storable(change.Columns)))
		return a.replaceColumns(change.Columns)
	case *syntax.AddPartitions, *syntax.DropPartitions, *syntax.RenamePartition:
		return fault.Analysis.New("INVALID_PARTITION_OPERATION.PARTITION_MANAGEMENT_IS_UNSUPPORTED",
			"The partitions of the Delta table at %s follow its rows. Use INSERT, UPDATE or DELETE.", a.log.folder)
	case *syntax.RepairPartitions:
		return fault.Analysis.New("NOT_SUPPORTED_COMMAND_FOR_V2_TABLE", "The Delta table at %s lists its partitions in its log, so there are none to repair.", a.log.folder)
	}
	return fault.Analysis.New("NOT_SUPPORTED_COMMAND_FOR_V2_TABLE", "The Delta table at %s has no storage options. Use SET TBLPROPERTIES.", a.log.folder)
}

func (a *alteration) setProperties(values map[string]string) error {
	// The session's defaults are only for new tables.
	given, err := newConfiguration(&Target{Properties: values, Settings: &types.Settings{}})
	if err != nil {
		return err
	}
	if comment, set := given[syntax.CommentProperty]; set {
		a.next.Description = comment
		delete(given, syntax.CommentProperty)
	}
	if a.protocol, err = a.protocol.upgraded(given); err != nil {
		return err
	}
	for key, value := range given {
		switch {
		case strings.HasPrefix(key, constraintPrefix):
			return fault.Analysis.New("DELTA_ADD_CONSTRAINTS", "Add a constraint with ALTER TABLE … ADD CONSTRAINT, which checks the rows that are there.")
		case key == maxColumnIDKey && value != a.next.Configuration[key]:
			return fault.Analysis.New("DELTA_CANNOT_MODIFY_TABLE_PROPERTY", "The table keeps %s itself. Leave it out.", key)
		case key == commitTimesKey && strings.EqualFold(value, "true") && !a.next.enabled(key):
			return fault.NotSupported("turning on %s for a table that exists", key)
		}
		a.next.Configuration[key] = value
	}
	return a.followMappingMode()
}

func (a *alteration) unsetProperties(keys []string) error {
	for _, key := range keys {
		if key == syntax.CommentProperty {
			a.next.Description = ""
		}
		maps.DeleteFunc(a.next.Configuration, func(have, _ string) bool {
			return have != maxColumnIDKey && (have == key || strings.HasPrefix(have, "delta.") && strings.EqualFold(have, key))
		})
	}
	return a.followMappingMode()
}

// followMappingMode allows the one change of mode that leaves the files readable:
// from none to name, with each column's present name as its physical one.
func (a *alteration) followMappingMode() error {
	switch was, now := a.read.layout.mapping, mappingMode(&a.next); {
	case was == now:
		return nil
	case was != "" || now != "name":
		return fault.Unsupported.New("DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
			"The only change that %s can make is from none to name. For another, copy the rows to a new table.", mappingModeKey)
	}
	a.schema = rewriteFields(assignMapping(withoutMapping(a.schema), a.next.Configuration), func(f *types.Field) {
		f.Metadata = withMetadata(f.Metadata, physicalNameKey, f.Name)
	})
	return nil
}

func (a *alteration) addConstraint(add *syntax.AddConstraint) error {
	key := constraintPrefix + strings.ToLower(add.Name)
	if have, taken := a.next.Configuration[key]; taken {
		return fault.Analysis.New("DELTA_CONSTRAINT_ALREADY_EXISTS", "The Delta table at %s already has the constraint %s (%s). Drop it first.", a.log.folder, add.Name, have)
	}
	condition, err := sql.ParseExpr(add.Text, a.target.Settings)
	a.next.Configuration[key] = add.Text
	a.demands = append(a.demands, Check{condition, "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION", "CHECK constraint (" + add.Text + ")"})
	return err
}

func (a *alteration) dropConstraint(drop *syntax.DropConstraint) error {
	key := constraintPrefix + strings.ToLower(drop.Name)
	text, existed := a.next.Configuration[key]
	if !existed && !drop.IfExists {
		return fault.Analysis.New("DELTA_CONSTRAINT_DOES_NOT_EXIST", "The Delta table at %s has no constraint %s. SHOW TBLPROPERTIES lists them.", a.log.folder, drop.Name)
	}
	a.record("DROP CONSTRAINT", "name", drop.Name, "expr", text, "existed", strconv.FormatBool(existed))
	delete(a.next.Configuration, key)
	return nil
}

// checkRows reads the table as an Edit does, so that the commit fails if another
// writer has meanwhile added a row that may break a demand.
func (a *alteration) checkRows(ctx context.Context, count Counter) error {
	if a.demands == nil {
		return nil
	}
	reader, err := a.read.NewReader(nil, a.target.Settings)
	if err != nil {
		return err
	}
	files, err := a.read.Files(ctx)
	if err != nil {
		return err
	}
	a.edit = &Edit{write: a.write, reader: reader, files: files, read: map[fileKey]bool{}, metrics: func(Tally) map[string]int64 { return nil }}
	for _, demand := range a.demands {
		broken, err := count(ctx, a.edit, syntax.Func("or", syntax.Func("not", demand.Condition), syntax.Func("isnull", demand.Condition)))
		if err != nil {
			return err
		} else if broken > 0 {
			return fault.Analysis.New(demand.Class, "%d rows in the Delta table at %s violate the new %s. Mend or delete them first.", broken, a.log.folder, demand.Label)
		}
	}
	return nil
}

// dependentRule explains why a rule no longer binds after a column has lost its name.
func dependentRule(change syntax.TableChange, err error) error {
	switch change.(type) {
	case *syntax.DropColumns, *syntax.RenameColumn, *syntax.ReplaceColumns:
		switch class := fault.ClassOf(err); {
		case class == "DELTA_INVALID_GENERATED_COLUMN_REFERENCES":
			return fault.Analysis.New("DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE", "A generated column uses this column. Drop that one first. %v", err)
		case class == "FIELD_NOT_FOUND" || strings.HasPrefix(class, "UNRESOLVED_COLUMN"):
			return fault.Analysis.New("DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", "A constraint uses this column. Drop the constraint first. %v", err)
		}
	}
	return err
}
