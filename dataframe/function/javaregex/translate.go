package javaregex

import (
	"fmt"
	"regexp"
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
	// links are the pattern as a chain, unless it branches.
	links    []link
	branches bool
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
		if !t.quoted && t.take("|") {
			t.branches = true
			out.WriteByte('|')
			continue
		}
		atom, c := t.atom()
		quantifier := t.quantifier()
		if c != nil {
			l, ok := newLink(c, quantifier)
			t.addLink(l)
			atom, t.branches = c.String(), t.branches || !ok
		} else if quantifier != "" {
			t.branches = true
		}
		out.WriteString(t.repeat(atom, quantifier))
	}
	return out.String()
}

func (t *translator) addLink(l link) {
	if t.branches = t.branches || len(t.links) == maxLinks; !t.branches {
		t.links = append(t.links, l)
	}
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
	t.addLink(link{kind: startLink})
	t.needs.leftContext = true
	t.needs.lines = t.needs.lines || t.has('m')
	if !t.exact || !t.has('m') {
		return `\A`
	}
	return `(?<!` + t.lineEnds().negate().String() + `)(?!\z)` + t.notInsideCRLF()
}

func (t *translator) lineEnd(anyLine bool) string {
	t.addLink(link{kind: endLink})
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
	slot := 2 * t.groups
	if opener == "(" {
		t.addLink(link{kind: groupLink, slot: slot})
		defer t.addLink(link{kind: groupLink, slot: slot + 1})
	}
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
