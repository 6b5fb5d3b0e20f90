package analyze

import (
	"cmp"
	"slices"

	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/function/builtin"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// storeMode is how an assignment casts: as an insert does, whatever the ANSI setting.
const storeMode = cast.Store

// assignment gives a value to the column, or the field in it, at path.
type assignment struct {
	path  []string
	value value
	// star says that the fields which a struct value lacks keep their values.
	star bool
}

// pathOf returns the parts of `a.b` or of a["b"], or nil for any other expression.
func pathOf(e syntax.Expr) []string {
	switch e := e.(type) {
	case *syntax.Name:
		return e.Parts
	case *syntax.Extract:
		key, ok := e.Key.(*syntax.Literal)
		if base := pathOf(e.Value); ok && base != nil && key.Value.Type.Kind == types.KindString {
			return append(slices.Clip(base), key.Value.Str(0))
		}
	}
	return nil
}

func (c *changer) assignment(a syntax.Assignment, input *relation) (assignment, error) {
	parts := pathOf(a.Column)
	if parts == nil {
		return assignment{}, fault.Analysis.New("DELTA_UNEXPECTED_ATTRIBUTE_REFERENCE", "%s can only assign to a column, or to a field of a struct.", c.verb)
	}
	_, err := c.bind(c.target, &syntax.Name{Parts: parts})
	owner := c.target
	if err != nil && c.evolves && input != c.target {
		// A new column goes by its name in the source, with or without the target's alias.
		for n := range parts {
			name := &syntax.Name{Parts: parts[n:]}
			if _, missing := c.bind(c.source, name); missing == nil && c.qualifies(c.target.attrs[0], parts[:n]) {
				owner, parts, err = c.source, name.Parts, nil
				break
			}
		}
	}
	if err != nil {
		return assignment{}, err
	}
	column, err := c.find(owner.attrs, parts)
	if column == nil {
		return assignment{}, cmp.Or(err, c.noSuchColumn(parts, owner.attrs))
	}
	v, err := c.bind(input, a.Value)
	return assignment{path: append([]string{column.value.name}, column.rest...), value: v}, err
}

func (c *changer) starAssignments() ([]assignment, error) {
	names := c.target.schema().Names()
	if c.evolves {
		names = c.source.schema().Names()
	}
	// A generated column need not be in the source.
	names = slices.DeleteFunc(names, func(name string) bool { return c.generated[name] != nil && c.source.schema().Index(name) < 0 })
	return each(names, func(name string) (assignment, error) {
		v, err := c.bind(c.source, syntax.Column(name))
		return assignment{path: []string{name}, value: v, star: c.evolves}, err
	})
}

// evolve adds to the target's schema the source's fields that are assigned to.
func (c *changer) evolve(set []assignment) error {
	for _, a := range set {
		if part := narrowed(types.Struct(c.source.schema()...), a.path); part != nil {
			grown, err := c.grown(a.path[0], types.Struct(c.Schema...), part.AsNullable())
			if err != nil {
				return err
			}
			c.Schema = grown.Fields
		}
	}
	return nil
}

// narrowed returns t with only the field at path, or nil if it has none.
func narrowed(t *types.Type, path []string) *types.Type {
	if len(path) == 0 {
		return t
	}
	at := t.Fields.Index(path[0])
	if at < 0 {
		return nil
	}
	field := t.Fields[at]
	if field.Type = narrowed(field.Type, path[1:]); field.Type == nil {
		return nil
	}
	return types.Struct(field)
}

// grown returns have with the struct fields that only given has.
func (c *changer) grown(column string, have, given *types.Type) (_ *types.Type, err error) {
	if !have.IsNested() && !given.IsNested() || given.Kind == types.KindNull {
		return have, nil
	}
	if have.Kind != given.Kind {
		return nil, fault.Analysis.New("DELTA_FAILED_TO_MERGE_FIELDS", "In the column %s, the table has %s where the source has %s.", types.Quote(column), have.SQL(), given.SQL())
	}
	t := *have
	t.Fields = slices.Clone(have.Fields)
	for _, f := range given.Fields {
		if at := t.Fields.Index(f.Name); at < 0 {
			t.Fields = append(t.Fields, f)
		} else if t.Fields[at].Type, err = c.grown(column, t.Fields[at].Type, f.Type); err != nil {
			return nil, err
		}
	}
	if have.Key != nil {
		t.Key, err = c.grown(column, have.Key, given.Key)
	}
	if have.Elem != nil && err == nil {
		t.Elem, err = c.grown(column, have.Elem, given.Elem)
	}
	return &t, err
}

// newRow returns the row that a clause writes, given the row as it is.
func (c *changer) newRow(d draft, old []value) (row []value, err error) {
	if d.inserts {
		if at := slices.IndexFunc(d.set, func(a assignment) bool { return len(a.path) > 1 }); at >= 0 {
			return nil, fault.Analysis.New("DELTA_UNSUPPORTED_NESTED_FIELD_IN_OPERATION", "INSERT takes whole columns, not the field %s.", types.Quote(d.set[at].path...))
		}
		if old, err = c.conformAll(nil, c.Schema, storeMode); err != nil {
			return nil, err
		}
	}
	if row, err = c.assignFields(old, c.Schema, d, 0); err != nil {
		return nil, err
	}
	// A generated column that was given no value follows the new values of the others.
	b := c.binder(&relation{}, "a generated column")
	for i, f := range c.Schema {
		b.aliases = append(b.aliases, row[i].named(f.Name))
	}
	for i, f := range c.Schema {
		if e := c.generated[f.Name]; e != nil && len(assignedIn(d.set, 0, f.Name)) == 0 {
			if row[i], err = b.bind(&syntax.Cast{Value: e, Type: f.Type}); err != nil {
				return nil, err
			}
		}
	}
	return row, nil
}

func assignedIn(set []assignment, depth int, name string) []assignment {
	field := types.Schema{{Name: name}}
	return slices.DeleteFunc(slices.Clone(set), func(a assignment) bool { return field.Index(a.path[depth]) < 0 })
}

// assignFields applies assignments whose paths have led, after depth parts, to these fields.
func (c *changer) assignFields(old []value, fields types.Schema, d draft, depth int) (values []value, err error) {
	values = slices.Clone(old)
	for i, f := range fields {
		inner := d
		inner.set = assignedIn(d.set, depth, f.Name)
		whole := slices.IndexFunc(inner.set, func(a assignment) bool { return len(a.path) == depth+1 })
		switch {
		case len(inner.set) == 0:
			continue
		case whole >= 0 && len(inner.set) > 1:
			class := "DELTA_CONFLICT_SET_COLUMN"
			if d.inserts {
				class = "DELTA_DUPLICATE_COLUMNS_ON_INSERT"
			}
			return nil, fault.Analysis.New(class, "%s is given a value more than once.", types.Quote(inner.set[whole].path...))
		case whole >= 0 && inner.set[0].star && !d.inserts:
			values[i], err = c.stored(inner.set[0].value, f.Type, &old[i])
		case whole >= 0:
			values[i], err = c.stored(inner.set[0].value, f.Type, nil)
		case f.Type.Kind != types.KindStruct:
			return nil, fault.Analysis.New("DELTA_UNSUPPORTED_NESTED_FIELD_IN_UPDATE", "%s is %s, and only the fields of a struct can be set one by one.", types.Quote(f.Name), f.Type.SQL())
		default:
			values[i], err = c.assignInside(old[i], f.Type, inner, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// assignInside sets some fields of a struct, which is then not NULL even if it was.
func (c *changer) assignInside(old value, t *types.Type, d draft, depth int) (value, error) {
	fields, err := c.fields(old)
	if err == nil {
		fields, err = c.assignFields(fields, t.Fields, d, depth)
	}
	if err != nil {
		return old, err
	}
	return c.structOf(t, fields, value{})
}

// structOf returns fields as a struct of type t, which is NULL where present is.
func (c *changer) structOf(t *types.Type, fields []value, present value) (value, error) {
	for i, f := range t.Fields {
		fields[i] = fields[i].named(f.Name)
		fields[i].text = ""
	}
	if present.expr == nil {
		present = c.integer(0)
	}
	built, err := c.rebuild(present, fields)
	if err != nil {
		return built, err
	}
	return c.cast(built, t.AsNullable(), storeMode)
}

// stored casts a value for a column, matching the fields of structs by name.
// A field that the value lacks comes from old, if that is not nil.
func (c *changer) stored(v value, to *types.Type, old *value) (_ value, err error) {
	to = to.WithoutLengths().AsNullable()
	inside := func(name string, to *types.Type, param int) (value, error) {
		p := c.pending(builtin.Lookup(name), name, []value{v, {}})
		p.lambda(1, []string{"key", "value"}, func(params []attr) (value, error) { return c.stored(params[param].value(), to, nil) })
		return c.scalar(p)
	}
	switch from := v.Type(); {
	case !to.Contains(types.KindStruct) || from.Kind != to.Kind || from.Equal(to):
	case to.Kind == types.KindStruct:
		return c.storedStruct(v, to, old)
	case to.Kind == types.KindArray:
		v, err = c.mapElements(v, func(element value) (value, error) { return c.stored(element, to.Elem, nil) })
	default:
		if v, err = inside("transform_keys", to.Key, 0); err == nil {
			v, err = inside("transform_values", to.Elem, 1)
		}
	}
	if err != nil {
		return v, err
	}
	out, err := c.cast(v, to, storeMode)
	if err != nil {
		// Delta's assignments are ANSI casts, and fail as those do.
		strict := *c.settings
		strict.ANSI = true
		_, reason := cast.Bind(v.Type(), to, cast.Default, &strict)
		err = cmp.Or(reason, err)
	}
	return out, err
}

func (c *changer) storedStruct(v value, to *types.Type, old *value) (value, error) {
	from := v.Type()
	if len(from.Fields) != len(to.Fields) && !c.evolves || slices.ContainsFunc(from.Fields, func(f types.Field) bool { return to.Fields.Index(f.Name) < 0 }) {
		return v, fault.Analysis.New("DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION", "%s cannot be stored as %s: their fields must have the same names.", from.SQL(), to.SQL())
	}
	fields, keepsSome := make([]value, len(to.Fields)), false
	for i, f := range to.Fields {
		var was *value
		if old != nil {
			field, err := c.field(*old, i)
			if err != nil {
				return v, err
			}
			was = &field
		}
		given, err := c.null(), error(nil)
		if at := from.Fields.Index(f.Name); at >= 0 {
			given, err = c.field(v, at)
		} else if was != nil {
			given, keepsSome = *was, true
		}
		if err == nil {
			fields[i], err = c.stored(given, f.Type, was)
		}
		if err != nil {
			return v, err
		}
	}
	if !keepsSome {
		return c.structOf(to, fields, v)
	}
	// A NULL in the source must not take away the fields that only the target has.
	either, err := c.binder(&relation{}, c.verb).bind(syntax.Func("nvl2", asSyntax(v), syntax.Int(0), syntax.Func("nvl2", asSyntax(*old), syntax.Int(0), syntax.Null())))
	if err != nil {
		return v, err
	}
	return c.structOf(to, fields, either)
}
