package text

import (
	"strings"
	"testing"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format/textfile/textfiletest"
)

var oneColumn = types.Schema{{Name: "value", Type: types.String, Nullable: true}}

func TestLines(t *testing.T) {
	for _, c := range []textfiletest.Case{
		{Text: "\ufeffa\r\n\nb\rc\xe9\n", Inferred: "value:string", Rows: "a; ; b; c\xe9"},
		{Text: "a\nb||c", Options: "lineSep=||", Rows: "a\nb; c"},
		{Text: "a\nb\n", Options: "wholetext=true", Rows: "a\nb\n"},
		{Text: "a", Schema: "a int", Error: "one STRING column"},
	} {
		c.Check(t, Format{})
	}
}

func TestEveryCutGivesEachLineOnce(t *testing.T) {
	const text = "\ufeffa\r\n\r\nbcd\n\n\re\r"
	for size := range int64(len(text)) {
		r, _ := Format{}.NewReader(nil, textfiletest.Settings())
		r.(*reader).files.PieceBytes = size + 1
		if _, rows, err := textfiletest.Scan(r, textfiletest.File("f", text), nil); err != nil || textfiletest.Rows(rows) != "a; ; bcd; ; ; e" {
			t.Errorf("pieces of %d bytes gave %q, %v", size+1, textfiletest.Rows(rows), err)
		}
	}
}

func TestCompression(t *testing.T) {
	batch := vector.BatchOf(vector.OfStrings("a", strings.Repeat("long line ", 60_000), "b"))
	r, _ := Format{}.NewReader(nil, textfiletest.Settings())
	for _, codec := range []string{"gzip", "bzip2", "deflate", "zstd", "snappy", "lz4"} {
		name, data := textfiletest.Write(t, Format{}, oneColumn, "compression="+codec, batch)
		if _, rows, err := textfiletest.Scan(r, textfiletest.File(name, data), nil); err != nil || textfiletest.Rows(rows) != textfiletest.Rows(batch) {
			t.Errorf("%s does not come back: %v", codec, err)
		}
		if _, _, err := textfiletest.Scan(r, textfiletest.File(name, data[:len(data)-3]), nil); err == nil {
			t.Errorf("%s was cut short, and read without an error", codec)
		}
	}
}

// Spark wrote these.
func TestHadoopFraming(t *testing.T) {
	r, _ := Format{}.NewReader(nil, textfiletest.Settings())
	for name, data := range map[string]string{
		"f.snappy":  "\x00\x00\x00\x03\x00\x00\x00\x05\x03\x08,1\n",
		"f.lz4":     "\x00\x00\x00\x03\x00\x00\x00\x040,1\n",
		"f.deflate": "x\x9c\xd31\xe4\x02\x00\x00\xf3\x00h",
	} {
		if _, rows, err := textfiletest.Scan(r, textfiletest.File(name, data), nil); err != nil || textfiletest.Rows(rows) != ",1" {
			t.Errorf("%s: %v", name, err)
		}
	}
}
