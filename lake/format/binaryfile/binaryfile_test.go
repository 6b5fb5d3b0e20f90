package binaryfile

import (
	"testing"

	"tarn/lake/format/textfile/textfiletest"
)

func TestColumns(t *testing.T) {
	textfiletest.Case{Text: "\xff\n", Schema: "content binary, length long, path string", Rows: "[FF 0A]|2|f"}.Check(t, Format{})
	textfiletest.Case{Schema: "content string", Error: "no column `content` STRING"}.Check(t, Format{})
}
