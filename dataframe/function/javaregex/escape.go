package javaregex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// assertion translates an escape that is not one character, or returns "".
func (t *translator) assertion() string {
	switch {
	case t.take("A"):
		t.addLink(link{kind: startLink})
		t.needs.leftContext = true
		return `\A`
	case t.take("z"):
		t.addLink(link{kind: endLink})
		return `\z`
	case t.take("Z"):
		return t.lineEnd(false)
	case t.take("b"):
		t.needs.leftContext, t.needs.wideWords = true, true
		return `\b`
	case t.take("B"):
		t.needs.leftContext, t.needs.wideWords = true, true
		return `\B`
	case t.take("G"):
		t.needs.backtracking = true
		return `\G`
	case t.take("R"):
		t.branches = true
		return `(?:\r\n|` + spans(verticalSpace).String() + `)`
	case t.take("k<"):
		name := t.until(">")
		if t.names[name] == 0 {
			t.fail("no group is named %s", name)
		}
		return t.backReference(t.names[name])
	case t.rest != "" && t.rest[0] >= '1' && t.rest[0] <= '9':
		var group int
		group, t.rest = groupNumber(t.rest, t.groups)
		return t.backReference(group)
	}
	return ""
}

func (t *translator) backReference(group int) string {
	t.needs.backtracking = true
	if t.has('i') {
		return fmt.Sprintf(`(?i:\%d)`, group)
	}
	return fmt.Sprintf(`(?:\%d)`, group)
}

// groupNumber reads one digit, then more for as long as they name a group.
func groupNumber(text string, groups int) (number int, rest string) {
	number, text = int(text[0]-'0'), text[1:]
	for text != "" && isDigit(text[0]) && number*10+int(text[0]-'0') <= groups {
		number, text = number*10+int(text[0]-'0'), text[1:]
	}
	return number, text
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

const (
	horizontalSpace = "  \t\t\u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000"
	verticalSpace   = "\n\r\u0085\u0085\u2028\u2029"
)

// namedClass reads an escape such as \d or \p{L}, or returns nil.
func (t *translator) namedClass() class {
	if t.rest == "" || strings.IndexByte("dDsSwWhHvVpP", t.rest[0]) < 0 {
		return nil
	}
	letter := t.next()
	var c class
	switch unicode.ToLower(letter) {
	case 'd':
		c = property("Digit", t.has('U'))
	case 's':
		c = property("Space", t.has('U'))
	case 'w':
		c = property("Word", t.has('U'))
	case 'h':
		c = spans(horizontalSpace)
	case 'v':
		c = spans(verticalSpace)
	default:
		name := string(t.next())
		if name == "{" {
			name = t.until("}")
		}
		if c = property(name, t.has('U')); c == nil {
			t.fail(`Tarn knows no character property \p{%s}`, name)
		}
		if t.has('i') && asciiClasses[name] != "" {
			c = c.withOtherCases(unicode.MaxASCII)
		} else if t.has('i') {
			c = c.withOtherCases(unicode.MaxRune)
		}
	}
	if unicode.IsUpper(letter) {
		return c.negate()
	}
	return c
}

var octalSyntax = regexp.MustCompile(`^([0-3][0-7]{2}|[0-7]{1,2})`)

func (t *translator) escapedCharacter() rune {
	r := t.next()
	if i := strings.IndexRune("tnrfae", r); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	switch {
	case r == '0':
		return t.code(len(octalSyntax.FindString(t.rest)), 8)
	case r == 'x' && t.take("{"):
		defer t.take("}")
		return t.code(max(strings.IndexByte(t.rest, '}'), 0), 16)
	case r == 'x':
		return t.code(2, 16)
	case r == 'u':
		if r = t.code(4, 16); r >= 0xd800 && r < 0xdc00 && lowSurrogate.MatchString(t.rest) && t.take(`\u`) {
			return 0x10000 + (r-0xd800)<<10 + t.code(4, 16) - 0xdc00
		}
	case r == 'c':
		return t.next() ^ 64
	case r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)):
		t.fail(`the escape \%c is not supported here`, r)
	}
	return r
}

var lowSurrogate = regexp.MustCompile(`^\\u[dD][c-fC-F]`)

func (t *translator) code(digits, base int) rune {
	n, err := strconv.ParseUint(t.rest[:min(digits, len(t.rest))], base, 32)
	if err != nil || digits > len(t.rest) || n > unicode.MaxRune {
		t.fail("a character code is malformed")
		return 0
	}
	t.rest = t.rest[digits:]
	return rune(n)
}

// bracket reads a class after its '['.
func (t *translator) bracket() class {
	t.descend()
	negated := t.take("^")
	all := class{}.negate()
	var members class
	for first := true; ; first = false {
		if t.skip(); t.rest == "" {
			t.fail("a character class is not closed")
			break
		}
		if !t.quoted && !first && t.take("]") {
			break
		}
		if !t.quoted && t.take("&&") {
			if members != nil {
				all, members = all.intersect(members.union(nil)), nil
			}
			continue
		}
		members = append(members, t.member()...)
	}
	t.depth--
	if members != nil {
		all = all.intersect(members.union(nil))
	}
	if negated {
		return all.negate()
	}
	return all
}

func (t *translator) member() class {
	low := t.next()
	switch {
	case t.quoted:
		return t.cased(low, low)
	case low == '[':
		return t.bracket()
	case low == '\\':
		if c := t.namedClass(); c != nil {
			return c
		}
		low = t.escapedCharacter()
	}
	if strings.HasPrefix(t.rest, "-]") || strings.HasPrefix(t.rest, "-[") || !t.take("-") {
		return t.cased(low, low)
	}
	high := t.next()
	if high == '\\' {
		high = t.escapedCharacter()
	}
	if high < low {
		t.fail("the range %c-%c runs backwards", low, high)
		return nil
	}
	return t.cased(low, high)
}
