package javaregex

import (
	"errors"
	"fmt"
	"strings"

	"tarn/dataframe/fault"
)

// Replacement is a parsed replacement string of Java's Matcher.
type Replacement struct {
	re     *Regexp
	pieces []piece
	// err is held back until something matches, as in Java.
	err error
}

// piece is some text, then a group unless that is -1.
type piece struct {
	text  string
	group int
}

// Replacement parses a string in which $1 and ${name} stand for groups, and a backslash escapes.
func (re *Regexp) Replacement(replacement string) *Replacement {
	r, template := &Replacement{re: re}, replacement
	var text []byte
	for template != "" && r.err == nil {
		c := template[0]
		switch template = template[1:]; {
		case c == '\\' && template == "":
			r.err = errors.New(`it ends with a lone backslash; write \\ for the character itself`)
		case c == '\\':
			text, template = append(text, template[0]), template[1:]
		case c == '$':
			var group int
			group, template, r.err = re.reference(template)
			r.pieces, text = append(r.pieces, piece{string(text), group}), nil
		default:
			text = append(text, c)
		}
	}
	r.pieces = append(r.pieces, piece{string(text), -1})
	if r.err != nil {
		r.err = fault.Runtime.New("INVALID_REGEXP_REPLACE", "Cannot replace '%s' with '%s': %w.", re.pattern, replacement, r.err)
	}
	return r
}

func (re *Regexp) reference(text string) (group int, rest string, err error) {
	if name, rest, closed := strings.Cut(text, "}"); closed && strings.HasPrefix(name, "{") {
		if group = re.names[name[1:]]; group == 0 {
			err = fmt.Errorf("the pattern has no group named %s", name[1:])
		}
		return group, rest, err
	}
	if text == "" || !isDigit(text[0]) {
		return 0, "", errors.New(`a '$' names no group; write \$ for the character itself`)
	}
	if group, rest = groupNumber(text, re.groups); group > re.groups {
		err = fmt.Errorf("the pattern has no group %d", group)
	}
	return group, rest, err
}

// Append adds s to out, with every match replaced.
func (r *Replacement) Append(out []byte, s string) ([]byte, error) {
	if l := r.re.chain.loneClass(); l != nil && len(r.pieces) == 1 && r.err == nil {
		return l.replace(out, s, r.pieces[0].text), nil
	}
	done, matched := 0, false
	err := r.re.Each(s, func(match []int) bool {
		if matched = true; r.err != nil {
			return false
		}
		out, done = append(out, s[done:match[0]]...), match[1]
		for _, p := range r.pieces {
			if out = append(out, p.text...); p.group >= 0 {
				out = append(out, Group(s, match, p.group)...)
			}
		}
		return true
	})
	if matched && r.err != nil {
		return nil, r.err
	}
	return append(out, s[done:]...), err
}
