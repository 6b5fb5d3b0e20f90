package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// class is a set of characters, as sorted spans that do not touch. Spelling
// every class out makes both engines agree with Java on what is in it.
type class []span

type span struct{ low, high rune }

// spans makes a class from the first and last character of each span.
func spans(bounds string) class {
	var c class
	for pair := range slices.Chunk([]rune(bounds), 2) {
		c = append(c, span{pair[0], pair[1]})
	}
	return c.union(nil)
}

func (c class) union(other class) class {
	all := slices.Concat(c, other)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := class{}
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && s.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, s.high)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (c class) negate() class {
	out, next := class{}, rune(0)
	for _, s := range c {
		if s.low > next {
			out = append(out, span{next, s.low - 1})
		}
		next = s.high + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, span{next, unicode.MaxRune})
	}
	return out
}

func (c class) intersect(other class) class { return c.negate().union(other.negate()).negate() }

func (c class) contains(r rune) bool {
	i, _ := slices.BinarySearchFunc(c, r, func(s span, r rune) int { return cmp.Compare(s.high, r) })
	return i < len(c) && c[i].low <= r
}

// withOtherCases adds the other cases of the members that are no higher than limit.
func (c class) withOtherCases(limit rune) class {
	const lastCased = 0x1e943
	var others class
	for _, s := range c {
		for r := s.low; r <= min(s.high, limit, lastCased); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if other <= limit {
					others = append(others, span{other, other})
				}
			}
		}
	}
	return c.union(others)
}

func (c class) isSingle() bool { return len(c) == 1 && c[0].low == c[0].high }

// String writes the class in the syntax that both engines share.
func (c class) String() string {
	if len(c) == 0 {
		return `[^\x{0}-\x{10ffff}]`
	}
	if c.isSingle() {
		return fmt.Sprintf(`\x{%x}`, c[0].low)
	}
	var out strings.Builder
	for _, s := range c {
		fmt.Fprintf(&out, `\x{%x}-\x{%x}`, s.low, s.high)
	}
	return "[" + out.String() + "]"
}

func tables(sets ...*unicode.RangeTable) class {
	var c class
	add := func(low, high, stride rune) {
		if stride == 1 {
			c = append(c, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			c = append(c, span{r, r})
		}
	}
	for _, set := range sets {
		for _, r := range set.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range set.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return c.union(nil)
}

var asciiClasses = map[string]string{
	"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09",
	"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "  \t\t", "Cntrl": "\x00\x1f\x7f\x7f",
	"XDigit": "09afAF", "Space": "  \t\r", "Word": "azAZ09__",
}

// blocks are the Unicode blocks that patterns for cleaning text use.
var blocks = map[string]string{
	"basiclatin": "\x00\x7f", "latin1supplement": "\u0080\u00ff", "latinextendeda": "\u0100\u017f",
	"latinextendedb": "\u0180\u024f", "combiningdiacriticalmarks": "\u0300\u036f", "greek": "\u0370\u03ff",
	"cyrillic": "\u0400\u04ff", "hebrew": "\u0590\u05ff", "arabic": "\u0600\u06ff", "devanagari": "\u0900\u097f",
	"thai": "\u0e00\u0e7f", "generalpunctuation": "\u2000\u206f", "hiragana": "\u3040\u309f",
	"katakana": "\u30a0\u30ff", "cjkunifiedideographs": "\u4e00\u9fff", "hangulsyllables": "\uac00\ud7af",
	"emoticons": "\U0001f600\U0001f64f",
}

var nameSeparators = strings.NewReplacer("_", "", " ", "", "-", "")

func plainName(name string) string { return strings.ToLower(nameSeparators.Replace(name)) }

// property returns the class that \p{name} stands for, or nil.
func property(name string, wide bool) class {
	if bounds, ok := asciiClasses[name]; ok {
		if c := unicodeProperty(name); wide && c != nil {
			return c
		}
		return spans(bounds)
	}
	key, value, found := strings.Cut(name, "=")
	switch {
	case found && (key == "blk" || key == "block"):
		name = "In" + value
	case found:
		name = "Is" + value
	}
	if bounds, ok := blocks[plainName(strings.TrimPrefix(name, "In"))]; ok && strings.HasPrefix(name, "In") {
		return spans(bounds)
	}
	if set := unicode.Categories[strings.TrimPrefix(name, "Is")]; set != nil {
		return tables(set)
	}
	for _, prefix := range []string{"Is", "java"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			return unicodeProperty(rest)
		}
	}
	return nil
}

func unicodeProperty(name string) class {
	name = plainName(name)
	switch name {
	case "alpha", "alphabetic":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "letter":
		return tables(unicode.L)
	case "lower", "lowercase":
		return tables(unicode.Ll, unicode.Other_Lowercase)
	case "upper", "uppercase":
		return tables(unicode.Lu, unicode.Other_Uppercase)
	case "digit":
		return tables(unicode.Nd)
	case "letterordigit":
		return tables(unicode.L, unicode.Nd)
	case "alnum":
		return unicodeProperty("alpha").union(tables(unicode.Nd))
	case "word":
		return unicodeProperty("alnum").union(tables(unicode.M, unicode.Pc, unicode.Join_Control))
	case "punct", "punctuation":
		return tables(unicode.P)
	case "space", "whitespace":
		return tables(unicode.White_Space)
	case "cntrl", "control":
		return tables(unicode.Cc)
	case "ideographic":
		return tables(unicode.Ideographic)
	}
	for script, set := range unicode.Scripts {
		if plainName(script) == name {
			return tables(set)
		}
	}
	return nil
}
