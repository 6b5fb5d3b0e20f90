package text

import (
	"fmt"
	"strings"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func paddingFunctions() []function.Definition {
	str := types.String
	return []function.Definition{
		function.Define("trim", "[trimStr, ]str", "Drops spaces, or the characters of trimStr, from both ends.", bindTrim("BOTH", strings.Trim)),
		function.Define("ltrim", "[trimStr, ]str", "Drops spaces, or the characters of trimStr, from the start.", bindTrim("LEADING", strings.TrimLeft)),
		function.Define("rtrim", "[trimStr, ]str", "Drops spaces, or the characters of trimStr, from the end.", bindTrim("TRAILING", strings.TrimRight)),
		function.Define("btrim", "str[, trimStr]", "Drops spaces, or the characters of trimStr, from both ends.",
			function.Overloads(trimSpaces(strings.Trim), function.Fixed(str, function.Binary(strings.Trim), str, str))),
		function.Define("lpad", "str, len[, pad]", "Pads on the left, or cuts, to len characters.", bindPad(true)),
		function.Define("rpad", "str, len[, pad]", "Pads on the right, or cuts, to len characters.", bindPad(false)),
		function.Define("repeat", "str, n", "The string, n times.", function.Fixed(str, function.BinaryText(repeat), str, types.Int)),
		function.Define("space", "n", "A string of n spaces.",
			function.Fixed(str, function.UnaryText(func(dst []byte, n int32) ([]byte, error) { return repeat(dst, " ", n) }), types.Int)),
	}
}

func trimSpaces(trim func(s, set string) string) function.Binder {
	return function.Fixed(types.String, function.Unary(func(s string) string { return trim(s, " ") }), types.String)
}

func bindTrim(side string, trim func(s, set string) string) function.Binder {
	name := func(c *function.Call) string {
		return fmt.Sprintf("TRIM(%s %s FROM %s)", side, c.Args[0].Text, c.Args[1].Text)
	}
	body := function.Binary(func(set, s string) string { return trim(s, set) })
	return function.Overloads(trimSpaces(trim), function.Named(name, func(c *function.Call) (*function.Scalar, error) {
		scalar, err := c.Bind(types.String, body, types.String, types.String)
		if err == nil {
			scalar.SecondFirst = true
		}
		return scalar, err
	}))
}

func bindPad(left bool) function.Binder {
	bind := stringOrBinary(func(t *types.Type, u unit) function.Binder {
		return function.Fixed(t, function.TernaryText(func(dst []byte, s string, width int32, pad string) ([]byte, error) {
			return u.pad(dst, s, max(int(width), 0), pad, left)
		}), t, types.Int, t)
	}, 2)
	zero := vector.Empty(types.Binary)
	zero.AppendString("\x00")
	name := func(c *function.Call) string { return strings.TrimSuffix(c.Text(), ")") + ", X'00')" }
	return func(c *function.Call) (*function.Scalar, error) {
		if len(c.Args) == 2 && c.Args[0].Type != nil && c.Args[0].Type.Kind == types.KindBinary {
			return function.Named(name, function.Optional(3, bind, zero))(c)
		}
		return function.Optional(3, bind, vector.OfStrings(" "))(c)
	}
}

func (u unit) pad(dst []byte, s string, width int, pad string, left bool) ([]byte, error) {
	missing := width - u.count(s)
	if missing <= 0 || pad == "" {
		return append(dst, s[:u.offset(s, width)]...), nil
	}
	if !left {
		dst = append(dst, s...)
	}
	size := u.count(pad)
	dst, err := repeat(dst, pad, int32(missing/size))
	if dst = append(dst, pad[:u.offset(pad, missing%size)]...); left {
		dst = append(dst, s...)
	}
	return dst, err
}

func repeat(dst []byte, s string, n int32) ([]byte, error) {
	if err := checkSize(len(s) * int(n)); err != nil || s == "" {
		return dst, err
	}
	for range n {
		dst = append(dst, s...)
	}
	return dst, nil
}
