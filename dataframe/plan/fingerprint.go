package plan

import (
	"fmt"
	"reflect"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/function"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Identified is a table that can say which rows it stands for. Two tables that
// are not have the same rows only if they are one table.
type Identified interface{ Identity() string }

// Fingerprint is equal for plans that differ only in the names of their columns.
func Fingerprint(n Node) xxh3.Uint128 {
	f := &fingerprinter{hash: xxh3.New(), columns: map[*Column]int{}, zone: calendar.NewZone(time.UTC)}
	f.add(reflect.ValueOf(n))
	return f.hash.Sum128()
}

// fingerprinter goes by reflection, so that no field of a node can be forgotten.
type fingerprinter struct {
	hash    *xxh3.Hasher
	columns map[*Column]int
	zone    *calendar.Zone
}

func (f *fingerprinter) write(values ...any) { fmt.Fprintf(f.hash, "%#v", values) }

func (f *fingerprinter) add(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Func:
	case (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil():
		f.write(nil)
	case kind == reflect.Interface:
		f.add(v.Elem())
	case f.addLeaf(v.Interface()):
	case kind == reflect.Pointer:
		f.add(v.Elem())
	case kind == reflect.Slice:
		f.write(v.Len())
		for i := range v.Len() {
			f.add(v.Index(i))
		}
	case kind == reflect.Struct:
		f.write(v.Type().Name())
		for field, value := range v.Fields() {
			if field.IsExported() {
				f.add(value)
			}
		}
	default:
		f.write(v.Interface())
	}
}

func (f *fingerprinter) addLeaf(value any) bool {
	switch x := value.(type) {
	case *Column:
		if f.columns[x] == 0 {
			f.columns[x] = len(f.columns) + 1
		}
		f.write(f.columns[x])
	case *types.Type:
		f.write(x.String())
	case function.Signature:
		f.write(x.Name, x.Type.String())
	case *vector.Vector:
		f.write(x.Type.String())
		for row := range x.Len {
			f.write(x.IsNull(row), string(cast.AppendShown(nil, x, row, f.zone)))
		}
	case *table.Memory:
		f.add(reflect.ValueOf(x.Batches))
	case *table.Range:
		f.write(*x)
	case Identified:
		f.write(x.Identity())
	case table.Table:
		f.write(fmt.Sprintf("%p", x))
	default:
		return false
	}
	return true
}
