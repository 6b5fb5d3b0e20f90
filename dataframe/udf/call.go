package udf

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Definition returns the function as SQL calls it, for spark.udf.register.
func (f *Function) Definition() (*function.Definition, error) {
	return f.definition(nil), f.expect(scalar, "as a registered function")
}

// Call applies the function to arguments, of which the last may be syntax.NamedArg.
//
// An aggregate becomes a scalar function of the list of its group's arguments,
// so that it works wherever collect_list does.
func (f *Function) Call(args []syntax.Expr) (syntax.Expr, error) {
	var values []syntax.Expr
	var keywords []string
	for _, arg := range args {
		if named, ok := arg.(*syntax.NamedArg); ok {
			arg, keywords = named.Value, append(keywords, named.Name)
		}
		values = append(values, arg)
	}
	if f.shape() != aggregate {
		return &syntax.Call{Name: f.Name, Args: values, Inline: f.definition(keywords)}, f.expect(scalar, "in an expression")
	}
	row := &syntax.Call{Name: packName, Args: values, Inline: pack(keywords)}
	return &syntax.Call{Name: f.Name, Args: []syntax.Expr{syntax.Func(collect, row)}, Inline: f.definition(keywords)}, f.expect(aggregate, "")
}

const (
	collect  = "collect_list"
	packName = "$arguments"
)

// Over returns a windowed call as it is, unless Call made it for an aggregate. Then the window moves to the list.
func Over(over *syntax.Over) syntax.Expr {
	call, ok := over.Func.(*syntax.Call)
	if !ok || call.Inline == nil || call.Inline.Usage != collect {
		return over
	}
	list := &syntax.Over{Func: call.Args[0], Window: over.Window}
	return &syntax.Call{Name: call.Name, Args: []syntax.Expr{list}, Inline: call.Inline}
}

func (f *Function) definition(keywords []string) *function.Definition {
	d := &function.Definition{Names: []string{strings.ToLower(f.Name)}, Usage: "...", Doc: "A Python function."}
	if f.shape() == aggregate {
		d.Usage = collect
	}
	// The engine shares the results of calls that have one name, and every lambda is called "<lambda>".
	digest := sha256.Sum256(fmt.Append(slices.Clip(f.Command), f.EvalType, keywords))
	identity := fmt.Sprintf("%s@%x", f.Name, digest[:8])
	d.Scalar = func(c *function.Call) (*function.Scalar, error) {
		schema, text, err := describe(c, keywords)
		if err != nil {
			return nil, err
		}
		signature := function.Signature{Name: identity, Type: f.Type, Nullable: true, Text: f.Name + "(" + text + ")"}
		if f.shape() == aggregate {
			signature.Text = f.Name + strings.TrimPrefix(c.Args[0].Text, collect)
		}
		task := f.task(c.Settings)
		task.Keywords = keywords
		return &function.Scalar{
			Signature: signature, Costly: true, Volatile: !f.Deterministic,
			NewKernel: func() function.Kernel {
				return func(in *function.Input) (*vector.Vector, error) { return f.evaluate(task, schema, in) }
			},
		}, nil
	}
	return d
}

func (f *Function) evaluate(task *Task, schema types.Schema, in *function.Input) (*vector.Vector, error) {
	out := in.Mem.Empty(f.Type)
	if in.Len == 0 {
		return out, nil
	}
	err := f.run(in.Context, task, schema, only(&vector.Batch{Columns: in.Args, Len: in.Len}), func(result *vector.Vector) error {
		out.AppendAll(result)
		return nil
	})
	if err == nil && out.Len != in.Len {
		err = fault.Python.New("", "The function %s was given %d rows and returned %d. It must return one value for each.", f.Name, in.Len, out.Len)
	}
	return out, err
}

// describe returns a call's arguments as columns, and as they read in a column's name.
func describe(c *function.Call, keywords []string) (schema types.Schema, text string, err error) {
	texts := make([]string, len(c.Args))
	for i, arg := range c.Args {
		if arg.Lambda != nil {
			return nil, "", fault.Analysis.New("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "The Python function %s takes no lambda.", c.Name)
		}
		schema, texts[i] = append(schema, types.Field{Name: fmt.Sprint("_", i), Type: arg.Type, Nullable: true}), arg.Text
		if k := i - len(c.Args) + len(keywords); k >= 0 {
			texts[i] = keywords[k] + " => " + arg.Text
		}
	}
	return schema, strings.Join(texts, ", "), nil
}

// pack makes a struct of an aggregate's arguments, which is never NULL and so is never left out of a list.
func pack(keywords []string) *function.Definition {
	return &function.Definition{Names: []string{packName}, Scalar: func(c *function.Call) (*function.Scalar, error) {
		schema, text, err := describe(c, keywords)
		row := types.Struct(schema...)
		kernel := func(in *function.Input) (*vector.Vector, error) {
			out := &vector.Vector{Type: row, Len: in.Len}
			for _, arg := range in.Args {
				out.Children = append(out.Children, in.Mem.Flat(arg))
			}
			return out, nil
		}
		return &function.Scalar{Signature: function.Signature{Type: row, Text: text}, NewKernel: func() function.Kernel { return kernel }}, err
	}}
}
