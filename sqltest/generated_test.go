package sqltest

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tarn/sqltest/generate"
)

var (
	sparkFlag   = flag.String("spark", "", "the command that runs oracle.py")
	answersFlag = flag.String("answers", ".", "the folder that keeps Spark's answers")
	seedFlag    = flag.Uint64("seed", 1, "the seed of the generated cases")
	casesFlag   = flag.Int("cases", 10000, "how many cases to generate")
)

// outcome is one generated case, with both answers.
type outcome struct {
	mode        mode
	group       generate.Group
	text        string
	spark, tarn []string
	// run answers another statement with Tarn, in the same session.
	run    func(statement string) []string
	oracle *oracle
}

// part returns the outcome of a part of the expression, as a case of its own.
func (o outcome) part(text string) outcome {
	o.group.Cases = []string{text}
	o.text, o.tarn = text, o.run(o.group.Standalone(text))
	o.spark = o.oracle.answerAll(o.mode, o.group, func(int) bool { return true })[0]
	return o
}

func (o outcome) differences() []string {
	ordered := !o.group.Whole || (&statement{sql: o.text}).isOrdered()
	return differences(o.spark, o.tarn, ordered)
}

// TestGenerated holds Tarn against a running Spark, on random cases.
func TestGenerated(t *testing.T) {
	if *sparkFlag == "" {
		t.Skip("needs Spark: run make differences")
	}
	spark := newOracle(t, *sparkFlag, filepath.Join(*answersFlag, fmt.Sprintf("seed-%d.jsonl", *seedFlag)))
	counts := map[string]int{}
	for number, group := range generate.Groups(*seedFlag, *casesFlag) {
		m := modes[number%len(modes)]
		run := start(t, m)
		for _, table := range group.Tables {
			if lines := run(table.View()); failed(lines) {
				t.Fatalf("%s\n%s", table.View(), lines[0])
			}
		}
		var got [][]string
		for _, text := range group.Cases {
			got = append(got, run(group.Standalone(text)))
		}
		for i, want := range spark.answerAll(m, group, func(i int) bool { return failed(got[i]) }) {
			counts[judge(t, outcome{m, group, group.Cases[i], want, got[i], run, spark})]++
		}
	}
	for _, verdict := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[verdict], verdict)
	}
}

// judge returns the verdict on a case, and fails the test if it is an unexplained difference.
func judge(t *testing.T, o outcome) string {
	kind := "expressions"
	if o.group.Whole {
		kind = "queries"
	}
	wrong := o.differences()
	switch {
	case len(wrong) == 0 && failed(o.spark):
		return kind + " give the same error"
	case len(wrong) == 0:
		return kind + " give the same rows"
	}
	if reason := explain(o); reason != "" {
		return kind + " differ, explained: " + reason
	}
	// An explained difference in a part of an expression carries over to the whole.
	if !o.group.Whole {
		for _, text := range calls(o.text)[1:] {
			if part := o.part(text); len(part.differences()) > 0 && explain(part) != "" {
				return kind + " differ, explained: " + explain(part)
			}
		}
	}
	t.Errorf("ANSI %s, %s\n> %s\n%s", o.mode.ansi, o.mode.zone, o.group.Standalone(o.text), strings.Join(wrong, "\n"))
	return kind + " differ, UNEXPLAINED"
}
