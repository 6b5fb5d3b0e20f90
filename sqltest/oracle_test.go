package sqltest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tarn/sqltest/generate"
)

// oracle gives Spark's answers to generated cases. It keeps them in a file, and
// starts Spark (oracle.py) only for those that the file lacks.
type oracle struct {
	t        *testing.T
	command  []string
	known    map[string][]string
	file     *json.Encoder
	requests *json.Encoder
	answers  *json.Decoder
}

// keptAnswer is one line of the file. Its key is a hash of the mode, the tables and the case.
type keptAnswer struct {
	Key   string
	Lines []string
}

// packSize is how many expressions go in one statement, which saves most of Spark's time.
const packSize = 20

func newOracle(t *testing.T, command, path string) *oracle {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	o := &oracle{t: t, command: strings.Fields(command), known: map[string][]string{}, file: json.NewEncoder(file)}
	for kept := json.NewDecoder(file); ; {
		var a keptAnswer
		if err := kept.Decode(&a); errors.Is(err, io.EOF) {
			return o
		} else if err != nil {
			t.Fatalf("%s is damaged; delete it: %v", path, err)
		}
		o.known[a.Key] = a.Lines
	}
}

// answerAll returns Spark's answer to each case. One that is likely to fail is asked alone,
// since it would fail its whole statement.
func (o *oracle) answerAll(m mode, group generate.Group, likelyToFail func(i int) bool) [][]string {
	key := func(text string) string {
		return fmt.Sprintf("%x", sha256.Sum224(fmt.Append(nil, m, group.Standalone(text))))
	}
	hasViews := false
	var ask func(cases []string)
	ask = func(cases []string) {
		if !hasViews {
			for _, table := range group.Tables {
				if lines := o.ask(m, table.View()); failed(lines) {
					o.t.Fatalf("Spark refuses %s: %s", table.View(), lines[0])
				}
			}
			hasViews = true
		}
		switch lines := o.ask(m, group.Statement(cases...)); {
		case len(cases) == 1:
			o.keep(key(cases[0]), lines)
		case failed(lines):
			ask(cases[:len(cases)/2])
			ask(cases[len(cases)/2:])
		default:
			for i, text := range cases {
				o.keep(key(text), lines[i:i+1])
			}
		}
	}
	var pack []string
	for i, text := range group.Cases {
		switch {
		case o.known[key(text)] != nil:
		case group.Whole || likelyToFail(i):
			ask([]string{text})
		default:
			pack = append(pack, text)
		}
		if len(pack) == packSize || len(pack) > 0 && i == len(group.Cases)-1 {
			ask(pack)
			pack = nil
		}
	}
	answers := make([][]string, len(group.Cases))
	for i, text := range group.Cases {
		answers[i] = o.known[key(text)]
	}
	return answers
}

func (o *oracle) keep(key string, lines []string) {
	o.known[key] = lines
	if err := o.file.Encode(keptAnswer{key, lines}); err != nil {
		o.t.Fatal(err)
	}
}

func (o *oracle) ask(m mode, statement string) (lines []string) {
	if o.requests == nil {
		o.start()
	}
	if err := errors.Join(o.requests.Encode(map[string]string{"mode": m.name, "statement": statement}), o.answers.Decode(&lines)); err != nil {
		o.t.Fatalf("Spark did not answer %s: %v", statement, err)
	}
	return lines
}

func (o *oracle) start() {
	spark := exec.Command(o.command[0], o.command[1:]...)
	spark.Stderr = os.Stderr
	in, inErr := spark.StdinPipe()
	out, outErr := spark.StdoutPipe()
	if err := errors.Join(inErr, outErr, spark.Start()); err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() {
		if err := errors.Join(in.Close(), spark.Wait()); err != nil {
			o.t.Errorf("Spark ended badly: %v", err)
		}
	})
	o.requests, o.answers = json.NewEncoder(in), json.NewDecoder(out)
}
