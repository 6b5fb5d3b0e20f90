package types

import (
	"encoding/json"
	"strings"
	"testing"
)

// The JSON and the expected texts were printed by Spark 4.1.2.
const sparkJSON = `{"fields":[{"metadata":{},"name":"a","nullable":false,"type":"decimal(10,2)"},` +
	`{"metadata":{},"name":"b c","nullable":true,"type":{"containsNull":true,"elementType":{"keyType":"string","type":"map","valueContainsNull":true,` +
	`"valueType":{"fields":[{"metadata":{},"name":"d","nullable":true,"type":"timestamp_ntz"},{"metadata":{},"name":"e","nullable":true,"type":"interval day to hour"}],` +
	`"type":"struct"}},"type":"array"}},{"metadata":{"n":9007199254740993},"name":"f","nullable":true,"type":"byte"},{"metadata":{},"name":"g","nullable":true,"type":"varchar(3)"},` +
	`{"metadata":{},"name":"h","nullable":true,"type":"interval year"}],"type":"struct"}`

const sparkTree = `root
 |-- a: decimal(10,2) (nullable = false)
 |-- b c: array (nullable = true)
 |    |-- element: map (containsNull = true)
 |    |    |-- key: string
 |    |    |-- value: struct (valueContainsNull = true)
 |    |    |    |-- d: timestamp_ntz (nullable = true)
 |    |    |    |-- e: interval day to hour (nullable = true)
 |-- f: byte (nullable = true)
 |-- g: varchar(3) (nullable = true)
 |-- h: interval year (nullable = true)
`

func TestTextsSurviveJSON(t *testing.T) {
	var first, schema Schema
	if err := json.Unmarshal([]byte(sparkJSON), &first); err != nil {
		t.Fatal(err)
	}
	written, err := json.Marshal(first)
	if err == nil {
		err = json.Unmarshal(written, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(written), "9007199254740993") {
		t.Errorf("the metadata lost digits: %s", written)
	}
	lines := strings.SplitAfter(sparkTree, "\n")
	for _, text := range [][2]string{
		{schema.Tree(0), sparkTree},
		{schema.Tree(2), strings.Join(append(lines[:4:4], lines[8:]...), "")},
		{Struct(schema...).String(), "struct<a:decimal(10,2),b c:array<map<string,struct<d:timestamp_ntz,e:interval day to hour>>>,f:tinyint,g:varchar(3),h:interval year>"},
		{Struct(schema...).SQL(), "STRUCT<a: DECIMAL(10,2) NOT NULL, `b c`: ARRAY<MAP<STRING, STRUCT<d: TIMESTAMP_NTZ, e: INTERVAL DAY TO HOUR>>>, f: TINYINT, g: VARCHAR(3), h: INTERVAL YEAR>"},
	} {
		if text[0] != text[1] {
			t.Errorf("got\n%s\nwant\n%s", text[0], text[1])
		}
	}
}

func TestBadJSONIsRefused(t *testing.T) {
	for _, text := range []string{`"decimal(40,2)"`, `"geometry"`, `{"type":"array"}`, `{"type":"struct","fields":[3]}`, `7`} {
		if err := json.Unmarshal([]byte(text), new(Type)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
