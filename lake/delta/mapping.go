package delta

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Column mapping gives each field a name and an id in the files that differ from its own name.
const (
	mappingPrefix   = "delta.columnMapping."
	mappingModeKey  = mappingPrefix + "mode"
	maxColumnIDKey  = mappingPrefix + "maxColumnId"
	physicalNameKey = mappingPrefix + "physicalName"
	columnIDKey     = mappingPrefix + "id"
)

func mappingMode(m *metadata) string {
	if mode := strings.ToLower(m.Configuration[mappingModeKey]); mode != "none" {
		return mode
	}
	return ""
}

// rewriteFields returns schema with change applied to a copy of each field, at every depth.
func rewriteFields(schema types.Schema, change func(*types.Field)) types.Schema {
	return types.Struct(schema...).Rewrite(func(t *types.Type) *types.Type {
		for i := range t.Fields {
			change(&t.Fields[i])
		}
		return t
	}).Fields
}

func withMetadata(old map[string]any, key string, value any) map[string]any {
	changed := map[string]any{}
	maps.Copy(changed, old)
	changed[key] = value
	return changed
}

func withoutMapping(schema types.Schema) types.Schema {
	return rewriteFields(schema, func(f *types.Field) {
		f.Metadata = maps.Clone(f.Metadata)
		maps.DeleteFunc(f.Metadata, func(key string, _ any) bool { return strings.HasPrefix(key, mappingPrefix) })
	})
}

// physical returns a schema of this table as its files, partition values and statistics name it.
func (l *layout) physical(schema types.Schema) types.Schema {
	return rewriteFields(schema.AsNullable(), func(f *types.Field) {
		name, mapped := f.Metadata[physicalNameKey].(string)
		id := f.Metadata[columnIDKey]
		if f.Metadata = nil; mapped && l.mapping != "" {
			f.Name, f.Metadata = name, map[string]any{"parquet.field.id": id}
		}
	})
}

// assignMapping gives an id and a physical name to each field that has none,
// and records the highest id in configuration.
func assignMapping(schema types.Schema, configuration map[string]string) types.Schema {
	highest := number(configuration[maxColumnIDKey])
	schema = rewriteFields(schema, func(f *types.Field) {
		if f.Metadata[columnIDKey] == nil {
			highest++
			f.Metadata = withMetadata(f.Metadata, columnIDKey, json.Number(strconv.FormatInt(highest, 10)))
			f.Metadata[physicalNameKey] = "col-" + uuid.NewString()
		}
	})
	configuration[maxColumnIDKey] = strconv.FormatInt(highest, 10)
	return schema
}

// rename returns v under a type that differs from its own only in the names of struct fields.
func rename(mem *vector.Arena, v *vector.Vector, to *types.Type) *vector.Vector {
	if !to.IsNested() || v.Type.Equal(to) {
		return v
	}
	v = mem.Flat(v)
	out := mem.View(v)
	out.Type, out.Children = to, make([]*vector.Vector, len(v.Children))
	for i, child := range to.Children() {
		out.Children[i] = rename(mem, v.Children[i], child)
	}
	return out
}
