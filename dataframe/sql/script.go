package sql

import (
	"maps"
	"strings"

	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// Piece is one statement of a script.
type Piece struct {
	Text string
	// Line is where Text starts in the script, from 1.
	Line int
}

// Split cuts a script at its semicolons, and leaves out pieces that hold only comments.
func Split(script string) ([]Piece, error) {
	if len(script) > MaxTextBytes {
		return nil, errTooLong()
	}
	var pieces []Piece
	tokens := lex(script)
	first := 0
	for i, t := range tokens {
		if t.key != ";" && t.kind != endToken {
			continue
		}
		if i > first {
			pieces = append(pieces, Piece{Text: script[tokens[first].start:tokens[i-1].end], Line: int(tokens[first].line)})
		}
		first = i + 1
	}
	return pieces, nil
}

// CheckScript splits a script and parses every piece, so that a typo in the last
// is found before the first has run. An error counts lines from the script's start.
func CheckScript(script string, settings *types.Settings) ([]Piece, error) {
	pieces, err := Split(script)
	if err != nil {
		return nil, err
	}
	// A SET decides what `${name}` means in the pieces after it.
	trial := *orDefaults(settings)
	conf := map[string]string{}
	maps.Copy(conf, trial.Conf)
	trial.Conf = conf
	for _, piece := range pieces {
		statement, err := ParseStatement(piece.Text, &trial, Params{})
		if err != nil {
			_, err = ParseStatement(strings.Repeat("\n", piece.Line-1)+piece.Text, &trial, Params{})
			return nil, err
		}
		if set, ok := statement.(*syntax.Set); ok && set.HasValue {
			conf[set.Key] = set.Value
		}
	}
	return pieces, nil
}
