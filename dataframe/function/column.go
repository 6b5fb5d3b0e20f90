package function

import (
	"slices"
	"unsafe"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func isString[T Value]() bool {
	_, ok := any((*T)(nil)).(*string)
	return ok
}

// reinterpret views a slice as one of another type. Generic code needs it
// because it cannot narrow T to string, or to vector.Fixed, by a test.
func reinterpret[To, From any](s []From) []To {
	var from From
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(from))/int(unsafe.Sizeof(to)))
}

func asBytes(flags []bool) []byte { return reinterpret[byte](flags) }

func fill[T any](s []T, value T) {
	for i := range s {
		s[i] = value
	}
}

// reader gives an argument as a slice with one element a row.
type reader[T Value] struct{ scratch []T }

func (r *reader[T]) read(in *Input, arg int) []T {
	v := in.Args[arg]
	if v.IsFlat() && !isString[T]() {
		return reinterpret[T](v.Data)[:in.Len]
	}
	r.scratch = slices.Grow(r.scratch[:0], in.Len)[:in.Len]
	switch {
	case !isString[T]():
		fill(r.scratch, reinterpret[T](v.Dict.Data)[0])
	case v.IsFlat():
		all, texts := unsafe.String(unsafe.SliceData(v.Data), len(v.Data)), reinterpret[string](r.scratch)
		for i := range texts {
			texts[i] = all[v.Offsets[i]:v.Offsets[i+1]]
		}
	default:
		fill(reinterpret[string](r.scratch), v.Dict.Str(0))
	}
	return r.scratch
}

// writer takes a result as a slice with one element a row.
type writer[T Value] struct {
	scratch []T
	text    *vector.Vector
}

// start returns the vector that tracks NULLs, and the values to fill.
func (w *writer[T]) start(in *Input, result *types.Type) (*vector.Vector, []T) {
	if !isString[T]() {
		out := in.Result(result)
		return out, reinterpret[T](out.Data)[:in.Len]
	}
	w.text = in.Mem.Empty(result)
	w.scratch = slices.Grow(w.scratch[:0], in.Len)[:in.Len]
	return in.Result(types.Boolean), w.scratch
}

func (w *writer[T]) finish(out *vector.Vector) *vector.Vector {
	if !isString[T]() {
		return out
	}
	for i, text := range reinterpret[string](w.scratch) {
		if out.Nulls != nil && out.Nulls[i] {
			w.text.AppendNull()
		} else {
			w.text.AppendString(text)
		}
	}
	return w.text
}
