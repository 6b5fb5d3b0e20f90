package javaregex

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxLinks bounds a chain, and so the depth of its recursion.
const maxLinks = 256

// chain matches a pattern that is a plain run of repeated classes, with groups
// and anchors but no alternatives. Most patterns that clean data are such, and
// trying them directly is several times quicker than RE2. That can take
// polynomial time, so a search has a budget, past which RE2 takes over.
type chain struct {
	links []link
	// The search in progress.
	text   string
	match  []int
	budget int
}

type linkKind uint8

const (
	characterLink linkKind = iota
	groupLink              // one end of a group
	startLink
	endLink
)

type link struct {
	kind linkKind
	// slot is where a group's end goes in a match.
	slot        int
	class       class
	ascii       [utf8.RuneSelf]bool
	least, most int
	lazy        bool
}

// newLink returns a class with its quantifier, unless that is one that a chain lacks.
func newLink(c class, quantifier string) (l link, ok bool) {
	l = link{class: c, least: 1, most: 1}
	for r := range l.ascii {
		l.ascii[r] = c.contains(rune(r))
	}
	if len(quantifier) > 1 {
		quantifier, l.lazy = strings.CutSuffix(quantifier, "?")
	}
	switch quantifier {
	case "":
	case "?":
		l.least = 0
	case "*":
		l.least, l.most = 0, math.MaxInt
	case "+":
		l.most = math.MaxInt
	default:
		least, most, ranged := strings.Cut(strings.Trim(quantifier, "{}"), ",")
		var leastErr, mostErr error
		switch l.least, leastErr = strconv.Atoi(least); {
		case !ranged:
			l.most = l.least
		case most == "":
			l.most = math.MaxInt
		default:
			l.most, mostErr = strconv.Atoi(most)
		}
		return l, leastErr == nil && mostErr == nil && l.least <= l.most
	}
	return l, true
}

// accepts returns the size of the character that s starts with if it is in the class, and else 0.
func (l *link) accepts(s string) int {
	if s[0] >= utf8.RuneSelf {
		return l.acceptsWide(s)
	}
	if l.ascii[s[0]] {
		return 1
	}
	return 0
}

func (l *link) acceptsWide(s string) int {
	if r, size := utf8.DecodeRuneInString(s); l.class.contains(r) {
		return size
	}
	return 0
}

// find fills match with the first match at or after from. If it is not sure, its budget ran out.
func (c *chain) find(s string, from int, match []int) (found, sure bool) {
	c.text, c.match, c.budget = s, match, 16*(len(s)-from)+4*maxLinks
	first := 0
	for first < len(c.links)-1 && c.links[first].kind == groupLink {
		first++
	}
	head := &c.links[first]
	for at := from; c.budget > 0; {
		if head.kind == characterLink && head.least > 0 {
			for at < len(s) && s[at] < utf8.RuneSelf && !head.ascii[s[at]] {
				at++
			}
		}
		if match[0] = at; c.follow(0, at) {
			// With no budget left, a match that Java prefers may have been passed over.
			return c.budget > 0, c.budget > 0
		}
		if at == len(s) || head.kind == startLink {
			break
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		at += size
	}
	return false, c.budget > 0
}

// follow reports whether the links from i on match at a place.
func (c *chain) follow(i, at int) bool {
	s := c.text
	for ; i < len(c.links); i++ {
		l := &c.links[i]
		switch l.kind {
		case groupLink:
			c.match[l.slot] = at
		case startLink, endLink:
			if l.kind == startLink && at > 0 || l.kind == endLink && at < len(s) {
				return false
			}
		case characterLink:
			count, wanted := 0, l.most
			if l.lazy {
				wanted = l.least
			}
			for ; count < wanted && at < len(s); count++ {
				size := l.accepts(s[at:])
				if size == 0 {
					break
				}
				at += size
			}
			if c.budget -= count + 1; count < l.least {
				return false
			}
			if l.least < l.most {
				return c.retry(i, at, count)
			}
		}
	}
	c.match[1] = at
	return true
}

// retry tries the rest of the chain after count repeats of link i, then after each other count in turn.
func (c *chain) retry(i, at, count int) bool {
	for l := &c.links[i]; c.budget > 0; c.budget-- {
		if c.follow(i+1, at) {
			return true
		}
		var size int
		if !l.lazy && count > l.least {
			_, size = utf8.DecodeLastRuneInString(c.text[:at])
			at, count = at-size, count-1
		} else if l.lazy && count < l.most && at < len(c.text) {
			size = l.accepts(c.text[at:])
			at, count = at+size, count+1
		}
		if size == 0 {
			break
		}
	}
	return false
}

// loneClass returns the link of a pattern that is one class, once or with a +, or nil.
func (c *chain) loneClass() *link {
	if c == nil || len(c.links) != 1 {
		return nil
	}
	if l := &c.links[0]; l.least == 1 && !l.lazy && (l.most == 1 || l.most == math.MaxInt) {
		return l
	}
	return nil
}

// replace appends s with text in place of each match of a lone class.
func (l *link) replace(out []byte, s, text string) []byte {
	inRun := false
	for s != "" {
		size := l.accepts(s)
		if size == 0 {
			// The other bytes of a wide character must not be read as characters.
			_, size = utf8.DecodeRuneInString(s)
			for i := range size {
				out = append(out, s[i])
			}
			inRun = false
		} else if !inRun && text != "" {
			out, inRun = append(out, text...), l.most > 1
		}
		s = s[size:]
	}
	return out
}
