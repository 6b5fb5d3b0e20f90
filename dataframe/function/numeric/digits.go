package numeric

import (
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"

	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func appendInBase(dst []byte, n uint64, base int) []byte {
	start := len(dst)
	dst = strconv.AppendUint(dst, n, base)
	for i, c := range dst[start:] {
		if c >= 'a' {
			dst[start+i] = c - 'a' + 'A'
		}
	}
	return dst
}

func appendBinary(dst []byte, n int64) ([]byte, error) { return appendInBase(dst, uint64(n), 2), nil }

func bindHex(c *function.Call) (*function.Scalar, error) {
	ofBytes := function.UnaryText(func(dst []byte, data string) ([]byte, error) {
		for i := range len(data) {
			dst = append(dst, digits[data[i]>>4], digits[data[i]&15])
		}
		return dst, nil
	})
	ofNumber := function.UnaryText(func(dst []byte, n int64) ([]byte, error) { return appendInBase(dst, uint64(n), 16), nil })
	return function.Overloads(
		function.Fixed(types.String, ofNumber, types.Long),
		function.Fixed(types.String, ofBytes, types.Binary),
		function.Fixed(types.String, ofBytes, types.String),
	)(c)
}

// digitValue returns 36 or more for a byte that is no digit in any base.
func digitValue(c byte) uint64 {
	switch {
	case c-'0' <= 9:
		return uint64(c - '0')
	case c|0x20 >= 'a':
		return uint64(c|0x20-'a') + 10
	default:
		return math.MaxUint8
	}
}

func appendUnhex(dst []byte, text string) ([]byte, error) {
	if len(text)%2 == 1 {
		first := digitValue(text[0])
		if first > 15 {
			return nil, function.ErrNull
		}
		dst, text = append(dst, byte(first)), text[1:]
	}
	dst, err := hex.AppendDecode(dst, unsafe.Slice(unsafe.StringData(text), len(text)))
	if err != nil {
		return nil, function.ErrNull
	}
	return dst, nil
}

// bindConv treats the number as unsigned unless the new base is negative. It
// reads up to the first byte that is not a digit.
func bindConv(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.String, function.TernaryText(func(dst []byte, text string, from, to int32) ([]byte, error) {
		base := max(to, -to)
		if text = strings.Trim(text, " "); text == "" || from < 2 || from > 36 || base < 2 || base > 36 {
			return nil, function.ErrNull
		}
		text, negative := strings.CutPrefix(text, "-")
		var n uint64
		for i := 0; i < len(text) && digitValue(text[i]) < uint64(from); i++ {
			over, product := bits.Mul64(n, uint64(from))
			if n = product + digitValue(text[i]); over == 0 && n >= product {
				continue
			}
			if c.Settings.ANSI {
				return nil, fault.Arithmetic.New("ARITHMETIC_OVERFLOW", "The number %s in conv() needs more than 64 bits.", text)
			}
			n = math.MaxUint64
			break
		}
		switch high := int64(n) < 0; {
		case to > 0 && negative && high:
			n = math.MaxUint64
		case to > 0 && negative:
			n = -n
		case to < 0 && high:
			dst, n = append(dst, '-'), -n
		case negative:
			dst = append(dst, '-')
		}
		return appendInBase(dst, n, int(base)), nil
	}).OrNull(), types.String, types.Int, types.Int)
}

func bindBitCount(c *function.Call) (*function.Scalar, error) {
	body := function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		out.AppendInt(int64(bits.OnesCount64(uint64(args[0].Int(row)))))
		return nil
	})
	if len(c.Args) == 1 && coerce.Accepts(types.Boolean, c.Args[0].Type) {
		return c.Bind(types.Int, body, types.Boolean)
	}
	return c.Bind(types.Int, body, coerce.Integral)
}

func bindBitGet(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.Byte, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		position, size := args[1].Int(row), int64(8*vector.Width(args[0].Type))
		if position < 0 || position >= size {
			return fault.IllegalArgument.New("INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
				"The position in %s must be from 0 to %d, but is %d.", c.Name, size-1, position)
		}
		out.AppendInt(args[0].Int(row) >> position & 1)
		return nil
	}), coerce.Integral, types.Int)
}
