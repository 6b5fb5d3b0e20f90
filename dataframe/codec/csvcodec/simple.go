package csvcodec

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

// splitSimple cuts the usual line, in which nothing is escaped and quotes stand
// only around whole fields. It reports false for any other.
func (t *Tokenizer) splitSimple(line string) bool {
	if len(t.Separator) != 1 || len(t.Quote) > 1 || t.TrimLeading || t.TrimTrailing {
		return false
	}
	t.splitPlain(line)
	if t.Quote != "" && strings.IndexByte(line, t.Quote[0]) >= 0 {
		for _, escape := range [...]string{t.Escape, t.AltEscape, t.EscapeEscape} {
			if escape != "" && escape[0] != t.Quote[0] && strings.IndexByte(line, escape[0]) >= 0 {
				return false
			}
		}
		return t.unquote(line)
	}
	if t.Null != "" {
		for i, field := range t.Fields {
			if field == "" {
				t.Fields[i] = t.Null
			}
		}
	}
	return true
}

// EndsRecord reports, without cutting it, that a record's first line is surely
// all of it: it has no quote, or its last can only be a closing one.
func (o *Options) EndsRecord(line string) bool {
	if o.Quote == "" || strings.IndexByte(line, o.Quote[0]) < 0 {
		return true
	}
	last := strings.LastIndex(line, o.Quote)
	if last < 1 {
		return false
	}
	before, after := line[last-1], line[last+len(o.Quote):]
	for _, special := range [...]string{o.Separator, o.Quote, o.Escape, o.AltEscape, o.EscapeEscape} {
		if special != "" && special[len(special)-1] == before {
			return false
		}
	}
	return before > ' ' && (after == "" || startsWith(after, o.Separator))
}

// unquote mends the fields that splitPlain made of a line with quotes: it
// strips them, and joins what was cut at a separator inside them.
func (t *Tokenizer) unquote(line string) bool {
	pieces, quote := t.Fields, t.Quote[0]
	fields, quotes, start := pieces[:0], 0, 0
	for i := 0; i < len(pieces); i++ {
		field := pieces[i]
		end := start + len(field)
		switch {
		case field == "":
			field = t.Null
		case field[0] == quote:
			for end == start+1 || line[end-1] != quote {
				if i++; i == len(pieces) {
					return false
				}
				end += 1 + len(pieces[i])
			}
			if field, quotes = line[start+1:end-1], quotes+2; field == "" {
				field = t.Empty
			}
		}
		fields, start = append(fields, field), end+1
	}
	t.Fields = fields
	return len(pieces) <= t.maxColumns && quotes == strings.Count(line, t.Quote)
}

// splitPlain finds separators eight bytes at a time. Fields are too short for
// a call of IndexByte each to pay.
func (t *Tokenizer) splitPlain(line string) {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	data := unsafe.Slice(unsafe.StringData(line), len(line))
	fields, separator := t.Fields[:0], t.Separator[0]
	start, i := 0, 0
	for ; i+8 <= len(data) && len(fields) <= t.maxColumns; i += 8 {
		x := binary.LittleEndian.Uint64(data[i:]) ^ ones*uint64(separator)
		for found := ^(x&lows + lows | x | lows); found != 0; found &= found - 1 {
			end := i + bits.TrailingZeros64(found)/8
			fields, start = append(fields, line[start:end]), end+1
		}
	}
	for ; i < len(data) && len(fields) <= t.maxColumns; i++ {
		if data[i] == separator {
			fields, start = append(fields, line[start:i]), i+1
		}
	}
	t.Fields = append(fields, line[start:])
}
