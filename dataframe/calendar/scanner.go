package calendar

import "strings"

// scanner walks a text from the left.
type scanner struct {
	text string
	at   int
}

func (s *scanner) done() bool { return s.at == len(s.text) }

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

// takeWord takes word in any case.
func (s *scanner) takeWord(word string) bool {
	if rest := s.rest(); len(rest) >= len(word) && strings.EqualFold(rest[:len(word)], word) {
		s.at += len(word)
		return true
	}
	return false
}

// skipBlanks reports whether there were any.
func (s *scanner) skipBlanks() bool {
	start := s.at
	for s.at < len(s.text) && s.text[s.at] <= ' ' {
		s.at++
	}
	return s.at > start
}

// sign takes a sign if there is one, and returns 1 or -1.
func (s *scanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

// number takes up to limit digits, and returns how many there were.
func (s *scanner) number(limit int) (value int64, digits int) {
	for digits < limit && s.at < len(s.text) && s.text[s.at]-'0' <= 9 {
		value = value*10 + int64(s.text[s.at]-'0')
		s.at++
		digits++
	}
	return value, digits
}

// fraction takes up to limit digits after a point, and returns the first six as microseconds.
func (s *scanner) fraction(limit int) (micros int64, digits int) {
	micros, digits = s.number(min(limit, 6))
	for range 6 - digits {
		micros *= 10
	}
	_, dropped := s.number(limit - digits)
	return micros, digits + dropped
}

// Trim drops the blanks and control characters that Spark ignores around a value.
func Trim(text string) string {
	for text != "" && (text[0] <= ' ' || text[0] == 0x7f) {
		text = text[1:]
	}
	for text != "" && (text[len(text)-1] <= ' ' || text[len(text)-1] == 0x7f) {
		text = text[:len(text)-1]
	}
	return text
}
