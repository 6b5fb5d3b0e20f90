package javaregex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDepth bounds the nesting of groups and classes.
const maxDepth = 500

// lineEnds are the characters that end a line in Java.
const lineEnds = "\n\r\u0085\u2028\u2029"

// needs records what a pattern uses that RE2 lacks, always or on some inputs.
type needs struct {
	backtracking bool // look-around, back references, atomic groups
	lastLineEnd  bool // $ also matches before a line end that closes the input
	lines        bool // ^ and $ in multi-line mode
	wideWords    bool // \b knows the letters of every script
	leftContext  bool // a match depends on the character before it
}

// translator rewrites a Java pattern. With exact set it writes for regexp2,
// and otherwise for RE2, noting in needs where that is only an approximation.
type translator struct {
	rest   string
	exact  bool
	flags  string
	depth  int
	quoted bool // inside \Q…\E
	err    error
	needs  needs
	groups int
	names  map[string]int
	// terms are the top-level terms, from which Compile picks a shortcut.
	terms []term
}

// term is an atom with its quantifier. Its class is nil unless the atom is one character.
type term struct {
	class      class
	quantifier string
}

func translate(pattern string, exact bool) (string, *translator) {
	t := &translator{rest: pattern, exact: exact, names: map[string]int{}}
	out := t.alternatives()
	if t.rest != "" {
		t.fail("a ')' closes no group")
	}
	return out, t
}

func (t *translator) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
	t.rest = ""
}

func (t *translator) has(flag rune) bool { return strings.ContainsRune(t.flags, flag) }

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	if size == 0 {
		t.fail("it ends too soon")
	}
	t.rest = t.rest[size:]
	return r
}

func (t *translator) until(closer string) string {
	text, rest, found := strings.Cut(t.rest, closer)
	if t.rest = rest; !found {
		t.fail("a '%s' is missing", closer)
	}
	return text
}

// skip passes over what matches nothing: quote marks, and spaces and comments in (?x) mode.
func (t *translator) skip() {
	for t.rest != "" {
		switch {
		case t.quoted && t.take(`\E`), !t.quoted && t.take(`\Q`):
			t.quoted = !t.quoted
		case t.quoted || !t.has('x'):
			return
		case t.take("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case strings.IndexByte(" \t\n\v\f\r", t.rest[0]) >= 0:
			t.rest = t.rest[1:]
		default:
			return
		}
	}
}

func (t *translator) descend() {
	if t.depth++; t.depth > maxDepth {
		t.fail("it nests more than %d deep", maxDepth)
	}
}

func (t *translator) alternatives() string {
	var out strings.Builder
	for t.skip(); t.rest != "" && (t.quoted || t.rest[0] != ')'); t.skip() {
		var current term
		if !t.quoted && t.take("|") {
			out.WriteByte('|')
		} else {
			var atom string
			if atom, current.class = t.atom(); current.class != nil {
				atom = current.class.String()
			}
			current.quantifier = t.quantifier()
			out.WriteString(t.repeat(atom, current.quantifier))
		}
		if t.depth == 0 {
			t.terms = append(t.terms, current)
		}
	}
	return out.String()
}

var quantifierSyntax = regexp.MustCompile(`^([*+?]|\{\d+(,\d*)?\})[?+]?`)

func (t *translator) quantifier() string {
	if t.skip(); t.quoted {
		return ""
	}
	text := quantifierSyntax.FindString(t.rest)
	t.rest = t.rest[len(text):]
	return text
}

func (t *translator) repeat(atom, quantifier string) string {
	if quantifier == "" {
		return atom
	}
	if greedy, possessive := strings.CutSuffix(quantifier, "+"); possessive && greedy != "" {
		t.needs.backtracking = true
		return "(?>(?:" + atom + ")" + greedy + ")"
	}
	return "(?:" + atom + ")" + quantifier
}

// atom returns either a translated atom or the class of one character.
func (t *translator) atom() (string, class) {
	r := t.next()
	if t.quoted {
		return "", t.cased(r, r)
	}
	switch r {
	case '(':
		return t.group(), nil
	case '[':
		return "", t.bracket()
	case '.':
		if t.has('s') {
			return "", class{}.negate()
		}
		return "", t.lineEnds().negate()
	case '^':
		return t.lineStart(), nil
	case '$':
		return t.lineEnd(t.has('m')), nil
	case '*', '+', '?', '{':
		t.fail(`'%c' is not a valid repetition here; write \%[1]c for the character itself`, r)
	case '\\':
		if text := t.assertion(); text != "" {
			return text, nil
		}
		if c := t.namedClass(); c != nil {
			return "", c
		}
		r = t.escapedCharacter()
	}
	return "", t.cased(r, r)
}

// cased returns a span of characters, in every case that the flags allow.
func (t *translator) cased(low, high rune) class {
	c := class{{low, high}}
	switch {
	case !t.has('i'):
		return c
	case t.has('u') || t.has('U'):
		return c.withOtherCases(unicode.MaxRune)
	default:
		return c.withOtherCases(unicode.MaxASCII)
	}
}

func (t *translator) lineEnds() class {
	if t.has('d') {
		return spans("\n\n")
	}
	return spans("\n\n\r\r\u0085\u0085\u2028\u2029")
}

// notInsideCRLF keeps an anchor from matching between the two halves of a line end.
func (t *translator) notInsideCRLF() string {
	if t.has('d') {
		return ""
	}
	return `(?!(?<=\r)\n)`
}

func (t *translator) lineStart() string {
	t.needs.leftContext = true
	t.needs.lines = t.needs.lines || t.has('m')
	if !t.exact || !t.has('m') {
		return `\A`
	}
	return `(?<!` + t.lineEnds().negate().String() + `)(?!\z)` + t.notInsideCRLF()
}

func (t *translator) lineEnd(anyLine bool) string {
	t.needs.lastLineEnd = true
	t.needs.lines = t.needs.lines || anyLine
	switch {
	case !t.exact:
		return `\z`
	case anyLine:
		return `(?!` + t.lineEnds().negate().String() + `)` + t.notInsideCRLF()
	case t.has('d'):
		return `(?=\n?\z)`
	default:
		return `(?=(?:\r\n|` + t.lineEnds().String() + `)?\z)` + t.notInsideCRLF()
	}
}

func (t *translator) group() string {
	outerFlags := t.flags
	opener := t.opener()
	if opener == "" {
		return ""
	}
	t.descend()
	body := t.alternatives()
	if !t.take(")") {
		t.fail("a group is not closed")
	}
	t.depth--
	t.flags = outerFlags
	return opener + body + ")"
}

var flagSyntax = regexp.MustCompile(`^\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])`)

// opener reads the start of a group. It returns "" for a bare change of flags.
func (t *translator) opener() string {
	for _, kind := range []string{"?=", "?!", "?<=", "?<!", "?>"} {
		if t.take(kind) {
			t.needs.backtracking = true
			return "(" + kind
		}
	}
	if m := flagSyntax.FindStringSubmatch(t.rest); m != nil {
		t.rest = t.rest[len(m[0]):]
		var flags []rune
		for _, flag := range "idmsuxU" {
			if strings.ContainsRune(t.flags+m[1], flag) && !strings.ContainsRune(m[2], flag) {
				flags = append(flags, flag)
			}
		}
		if t.flags = string(flags); m[3] == ")" {
			return ""
		}
		return "(?:"
	}
	// Names are dropped, because regexp2 would number the named groups last.
	t.groups++
	if t.take("?<") {
		t.names[t.until(">")] = t.groups
	} else if t.take("?") {
		t.fail("'(?' starts no kind of group that Java has; a named one is written (?<name>…)")
	}
	return "("
}

// assertion translates an escape that is not one character, or returns "".
func (t *translator) assertion() string {
	switch {
	case t.take("A"):
		t.needs.leftContext = true
		return `\A`
	case t.take("z"):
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
