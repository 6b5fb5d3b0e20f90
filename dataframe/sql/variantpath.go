package sql

import (
	"fmt"
	"strings"

	"tarn/dataframe/syntax"
)

// variantPath takes the `:a.b[0]['c']` after a value. The result is named after the path's last key, if it has one.
func (p *parser) variantPath(value syntax.Expr) syntax.Expr {
	start, path := p.take(), "$"
	var names []string
	key := func(text string, dotted bool) {
		switch names = []string{text}; {
		case dotted && text != "" && !strings.ContainsAny(text, ".["):
			path += "." + text
		case strings.Contains(text, "'"):
			path += `["` + text + `"]`
		default:
			path += "['" + text + "']"
		}
	}
	if !p.is("[") {
		key(p.word(), true)
	}
	for {
		switch {
		case p.accept("."):
			key(p.word(), true)
		case p.is("[") && p.peek(1).kind == stringToken:
			p.take()
			key(p.stringValue(), false)
			p.expect("]")
		case p.is("[") && p.peek(1).kind == numberToken:
			p.take()
			index, ok := intLiteral(p.number())
			if !ok {
				p.unexpected("a whole number before this")
			}
			path += fmt.Sprintf("[%d]", index)
			p.expect("]")
		case path == "$":
			p.unexpected("a key or an index")
		case names == nil:
			return call(start, "$variant_path", value, syntax.String(path))
		default:
			return &syntax.Alias{Value: call(start, "$variant_path", value, syntax.String(path)), Names: names}
		}
		p.link()
	}
}
