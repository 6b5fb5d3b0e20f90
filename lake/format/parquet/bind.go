package parquet

import (
	"slices"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// binding ties a type that a scan wants to the part of a file that holds it.
type binding struct {
	want *types.Type
	path []string
	// node is nil if the file has no values for it. They are then all null.
	node *node
	null *vector.Vector
	// children follow want's.
	children []*binding
	// witness is a column to read only for its levels, when a nested value is
	// in the file but none of the wanted fields of it are.
	witness *binding
	// A leaf's pages decode as stored, which change, if set, makes into want.
	stored *types.Type
	change change
}

func (s *fileScan) bindFields(parent *node, fields types.Schema, path []string) ([]*binding, error) {
	byName := make(map[string][]*node, len(parent.children))
	for _, child := range parent.children {
		name := s.fold(child.name)
		byName[name] = append(byName[name], child)
	}
	bindings := make([]*binding, len(fields))
	for i, f := range fields {
		path := append(slices.Clip(path), f.Name)
		matches := byName[s.fold(f.Name)]
		if id := fieldID(f); id != 0 && s.fieldIDs {
			if !slices.ContainsFunc(s.footer.root.children, func(n *node) bool { return n.id != 0 }) &&
				!s.settings.Enabled("spark.sql.parquet.fieldId.read.ignoreMissing") {
				return nil, fault.Runtime.New("FAILED_READ_FILE.NO_HINT", "The schema gives %s a field id, but the file has none. "+
					"Set spark.sql.parquet.fieldId.read.ignoreMissing=true to read such columns as NULL.", types.Quote(path...))
			}
			matches = slices.DeleteFunc(slices.Clone(parent.children), func(n *node) bool { return n.id != id })
		}
		var match *node
		if len(matches) > 1 {
			return nil, fault.Runtime.New("FAILED_READ_FILE.NO_HINT", "Both %s and %s match the column %s. If they differ in case, set spark.sql.caseSensitive=true.",
				types.Quote(matches[0].name), types.Quote(matches[1].name), types.Quote(path...))
		} else if len(matches) == 1 {
			match = matches[0]
		}
		var err error
		if bindings[i], err = s.bind(match, f.Type, path); err != nil {
			return nil, err
		}
	}
	return bindings, nil
}

func (s *fileScan) fold(name string) string {
	if s.settings.CaseSensitive {
		return name
	}
	return strings.ToLower(name)
}

func (s *fileScan) bind(n *node, want *types.Type, path []string) (*binding, error) {
	b := &binding{want: want, path: path, node: n}
	if n == nil || n.typ.Kind == types.KindNull {
		b.node, b.null = nil, vector.Null(want)
		return b, nil
	}
	if n.leaf != nil {
		var fits bool
		if b.stored, b.change, fits = s.conversion(n, want); !fits {
			return nil, mismatch(path, n.typ, want)
		}
		return b, nil
	}
	if want.Kind == types.KindVariant {
		return s.bindVariant(b)
	}
	if n.typ.Kind != want.Kind {
		return nil, mismatch(path, n.typ, want)
	}
	if want.Kind == types.KindStruct {
		var err error
		if b.children, err = s.bindFields(n, want.Fields, path); err != nil {
			return nil, err
		}
	} else {
		for i, t := range want.Children() {
			child, err := s.bind(n.children[i], t, path)
			if err != nil {
				return nil, err
			}
			b.children = append(b.children, child)
		}
	}
	if !slices.ContainsFunc(b.children, func(child *binding) bool { return child.node != nil }) {
		for n.leaf == nil {
			n = n.children[0]
		}
		b.witness = &binding{path: path, node: n}
	}
	return b, nil
}

// bindVariant binds the two parts of a variant. Its group need not be annotated, as Spark 4.0's are not.
func (s *fileScan) bindVariant(b *binding) (_ *binding, err error) {
	if slices.ContainsFunc(b.node.children, func(n *node) bool { return n.name == "typed_value" }) {
		return nil, fault.NotSupported("reading the shredded variant column %s (Spark writes it whole with spark.sql.variant.writeShredding.enabled=false)", types.Quote(b.path...))
	}
	if len(b.node.children) != len(variant.Parts.Fields) {
		return nil, mismatch(b.path, b.node.typ, b.want)
	}
	if b.children, err = s.bindFields(b.node, variant.Parts.Fields, b.path); err != nil {
		return nil, err
	}
	if b.children[0].node == nil || b.children[1].node == nil {
		return nil, mismatch(b.path, b.node.typ, b.want)
	}
	return b, nil
}

func mismatch(path []string, stored, want *types.Type) error {
	return fault.Spark.New("FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH",
		"The column %s is %s in the file, and cannot be read as %s. Read it as it is stored, then cast it.",
		types.Quote(path...), stored.SQL(), want.SQL())
}
