package magics

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Document is the content of an .ipynb file. It keeps the fields that it does not know.
type Document struct {
	fields map[string]any
	cells  []documentCell
}

type documentCell map[string]any

// The tags that papermill gives the cell of defaults and the cell that overrides them.
const (
	defaultsTag  = "parameters"
	overridesTag = "injected-parameters"
)

// ParseDocument reads a notebook in version 4 of Jupyter's format.
func ParseDocument(text []byte) (*Document, error) {
	d := &Document{}
	if err := decodeExactly(bytes.TrimPrefix(text, []byte("\uFEFF")), &d.fields); err != nil {
		return nil, fmt.Errorf("it is not a Jupyter notebook: %w", err)
	}
	cells, found := d.fields["cells"].([]any)
	if !found {
		return nil, fmt.Errorf("it has no list of cells, so it is not a notebook in version 4 of Jupyter's format")
	}
	for i, entry := range cells {
		cell, ok := entry.(map[string]any)
		if _, readable := documentCell(cell).source(); !ok || !readable {
			return nil, fmt.Errorf("its cell %d has no source text", i+1)
		}
		d.cells = append(d.cells, cell)
	}
	return d, nil
}

// decodeExactly keeps every digit of a number.
func decodeExactly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Marshal returns the text of the file, laid out as Jupyter does.
func (d *Document) Marshal() ([]byte, error) {
	d.fields["cells"] = append([]documentCell{}, d.cells...)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(d.fields)
	return text.Bytes(), err
}

func (c documentCell) source() (text string, ok bool) {
	lines, ok := c["source"].([]any)
	if !ok {
		lines = []any{c["source"]}
	}
	var whole strings.Builder
	for _, line := range lines {
		if text, ok = line.(string); !ok {
			return "", false
		}
		whole.WriteString(text)
	}
	return whole.String(), true
}

func (c documentCell) hasTag(tag string) bool {
	metadata, _ := c["metadata"].(map[string]any)
	tags, _ := metadata["tags"].([]any)
	return slices.Contains(tags, any(tag))
}

// Parameter is a value for one of a notebook's variables, as typed on a command line.
type Parameter struct{ Name, Value string }

var (
	identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	// A number with a leading zero, such as a postal code, stays text.
	pythonLiteral = regexp.MustCompile(`^(True|False|None|-?(0|[1-9][0-9]*)(\.[0-9]+)?)$`)
)

// SetParameters adds a cell of assignments after the cell tagged "parameters", or else at the top.
// Numbers, True, False and None keep their types, and any other value is a string.
func (d *Document) SetParameters(parameters []Parameter) error {
	if len(parameters) == 0 {
		return nil
	}
	lines := []string{"# Parameters"}
	for _, p := range parameters {
		if !identifier.MatchString(p.Name) {
			return fmt.Errorf("the parameter name %q is not a Python variable name", p.Name)
		}
		if !pythonLiteral.MatchString(p.Value) {
			p.Value = strconv.Quote(p.Value) // Each escape that Go writes means the same in Python.
		}
		lines = append(lines, p.Name+" = "+p.Value)
	}
	cell := documentCell{"cell_type": "code", "source": strings.Join(lines, "\n"), "metadata": map[string]any{"tags": []any{overridesTag}}}
	// Cells have ids from version 4.5 on, and may not before.
	if minor, _ := strconv.Atoi(fmt.Sprint(d.fields["nbformat_minor"])); minor >= 5 {
		cell["id"] = uuid.NewString()
	}
	d.cells = slices.DeleteFunc(d.cells, func(c documentCell) bool { return c.hasTag(overridesTag) })
	defaults := slices.IndexFunc(d.cells, func(c documentCell) bool { return c.hasTag(defaultsTag) })
	d.cells = slices.Insert(d.cells, defaults+1, cell)
	return nil
}
