package sqltest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// mode is one of the sets of settings that record.py runs a file under.
type mode struct{ name, ansi, zone string }

var modes = []mode{{"", "false", "UTC"}, {"ansi", "true", "UTC"}, {"zone", "false", "America/New_York"}}

// modesOf gives the files about Delta only the plain mode, because Spark takes seconds for each commit.
func modesOf(path string) []mode {
	if strings.HasPrefix(filepath.Base(path), "delta_") {
		return modes[:1]
	}
	return modes
}

func TestRecorded(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.sqltest")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no test files: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sqltest"), func(t *testing.T) {
			t.Parallel()
			runFile(t, path)
		})
	}
}

func runFile(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	statements, err := parseFile(string(text))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	differs := map[*statement]bool{}
	for _, m := range modesOf(path) {
		run := start(t, m)
		for _, s := range statements {
			// A statement is reported for the first mode that it fails in.
			wrong := differences(s.answer(m.name), run(s.sql), s.isOrdered())
			if len(wrong) > 0 && !s.known && !differs[s] {
				t.Errorf("%s:%d (ANSI %s, %s): %.200s\n%s", path, s.line, m.ansi, m.zone, s.sql, strings.Join(wrong, "\n"))
			}
			differs[s] = differs[s] || len(wrong) > 0
		}
	}
	for _, s := range statements {
		if s.known && !differs[s] {
			t.Errorf("%s:%d now gives Spark's answer: remove its %q comment", path, s.line, knownMark)
		}
	}
}

func TestDifferences(t *testing.T) {
	want := []string{"= a: int | 1 | 2", `= b: string? | "x" | NULL`}
	for name, c := range map[string]struct {
		want, got     []string
		ordered, same bool
	}{
		"rows in another order":       {want, []string{"= a: int | 2 | 1", `= b: string? | NULL | "x"`}, false, true},
		"the same under ORDER BY":     {want, []string{"= a: int | 2 | 1", `= b: string? | NULL | "x"`}, true, false},
		"one column in another order": {want, []string{"= a: int | 2 | 1", want[1]}, false, false},
		"other nullability":           {want, []string{"= a: int? | 1 | 2", want[1]}, false, false},
		"an error for rows":           {want, []string{"! X (why)"}, false, false},
		"rows for an error":           {[]string{"! any"}, want[:1], false, false},
		"the same class":              {[]string{"! X"}, []string{"! X (why)"}, false, true},
		"another subclass":            {[]string{"! X"}, []string{"! X.Y (why)"}, false, false},
	} {
		if same := len(differences(c.want, c.got, c.ordered)) == 0; same != c.same {
			t.Errorf("%s: taken as the same: %v", name, same)
		}
	}
}
