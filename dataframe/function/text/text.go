// Package text holds the functions of strings and binary data. Start at
// Definitions; each file has the table of its own subject.
package text

import (
	"slices"
	"unicode/utf8"
	"unsafe"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Definitions returns the family's functions.
func Definitions() []function.Definition {
	return slices.Concat(letterFunctions(), slicingFunctions(), paddingFunctions(), searchFunctions(),
		joiningFunctions(), likeFunctions(), regexpFunctions(), encodingFunctions())
}

// maxBytes is the longest value that a function makes from a count.
const maxBytes = 1 << 30

func checkSize(bytes int) error {
	if bytes > maxBytes {
		return fault.Runtime.New("COLLECTION_SIZE_LIMIT_EXCEEDED.FUNCTION", "Cannot make a value of %d bytes: the limit is %d.", bytes, maxBytes)
	}
	return nil
}

func integer(n int32) *vector.Vector { return vector.Of(types.Int, n) }

// view reads bytes as a string, with no copy.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// asciiPrefix returns the length of the ASCII that s starts with.
func asciiPrefix(s string) int {
	i := 0
	for ; i+8 <= len(s); i += 8 {
		w := s[i : i+8]
		word := uint64(w[0]) | uint64(w[1])<<8 | uint64(w[2])<<16 | uint64(w[3])<<24 |
			uint64(w[4])<<32 | uint64(w[5])<<40 | uint64(w[6])<<48 | uint64(w[7])<<56
		if word&0x8080808080808080 != 0 {
			break
		}
	}
	for i < len(s) && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}

func isASCII(s string) bool { return asciiPrefix(s) == len(s) }

// unit is what a function counts in: characters for a string, bytes for a binary.
type unit bool

const (
	characters unit = true
	octets     unit = false
)

func (u unit) count(s string) int {
	if u == octets {
		return len(s)
	}
	ascii := asciiPrefix(s)
	return ascii + utf8.RuneCountInString(s[ascii:])
}

// offset returns where the first n units of s end. n is not negative.
func (u unit) offset(s string, n int) int {
	if n >= len(s) || u == octets {
		return min(n, len(s))
	}
	at := asciiPrefix(s[:n])
	for n -= at; n > 0 && at < len(s); n-- {
		_, size := utf8.DecodeRuneInString(s[at:])
		at += size
	}
	return at
}

// stringOrBinary binds a function once for each of the two types. It works on bytes
// if its first argument is binary, and so are those at the other places.
func stringOrBinary(bind func(t *types.Type, u unit) function.Binder, others ...int) function.Binder {
	text, bytes := bind(types.String, characters), bind(types.Binary, octets)
	return func(c *function.Call) (*function.Scalar, error) {
		if len(c.Args) > 0 && c.Args[0].Type.Kind == types.KindBinary && !slices.ContainsFunc(others, func(i int) bool {
			return i < len(c.Args) && c.Args[i].Type.Kind != types.KindBinary
		}) {
			return bytes(c)
		}
		return text(c)
	}
}
