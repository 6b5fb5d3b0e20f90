package function

import (
	"errors"
	"slices"
	"testing"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func TestBodiesHandleNullsAndConstants(t *testing.T) {
	// Every body takes the first n bytes of a text. It gives NULL for "" and fails on "hidden".
	prefix := func(text string, n int32) (string, error) {
		switch text {
		case "":
			return "junk", ErrNull
		case "hidden":
			return "", errors.New("met the value under a NULL")
		}
		return text[:n], nil
	}
	for name, body := range map[string]Body{
		"BinaryErr": BinaryErr(prefix),
		"BinaryText": BinaryText(func(dst []byte, text string, n int32) ([]byte, error) {
			text, err := prefix(text, n)
			return append(dst, text...), err
		}),
		"Rows": Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
			text, err := prefix(args[0].Str(row), vector.Get[int32](args[1], row))
			out.AppendString(text)
			return err
		}),
		"Chain": Chain(Rearrange(BinaryErr(func(n int32, text string) (string, error) { return prefix(text, n) }), 1, 0),
			types.String, Unary(func(text string) string { return text })),
	} {
		texts, two := vector.OfStrings("abc", "hidden", "", "xyz"), vector.Of[int32](types.Int, 2)
		texts.SetNull(1)
		var mem vector.Arena
		kernel, in := body.Kernel(types.String), &Input{Mem: &mem, Len: 4, Args: []*vector.Vector{texts, nil}}
		var out *vector.Vector
		var err error
		allocations := testing.AllocsPerRun(3, func() {
			mem.Reset()
			in.Args[1] = mem.Constant(two, 4)
			out, err = kernel(in)
		})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if out.Str(0) != "ab" || out.Str(3) != "xy" || !slices.Equal(out.Nulls, []bool{false, true, true, false}) || allocations > 0 {
			t.Errorf("%s: got %q with NULLs %v and %v allocations", name, out.Data, out.Nulls, allocations)
		}
		in.Args[1] = mem.Constant(vector.Null(types.Int), 4)
		if out, err = kernel(in); err != nil || slices.Contains(out.Nulls, false) || len(out.Nulls) != 4 {
			t.Errorf("%s with a constant NULL: got %v, %v", name, out, err)
		}
	}
}
