package format_test

import (
	"strings"
	"testing"

	"tarn/dataframe/fault"
	"tarn/lake/format"
	"tarn/lake/store"
)

func TestASinksLogSaysWhichFilesCount(t *testing.T) {
	ctx, folder := t.Context(), store.Local(t.TempDir())
	to := target(folder, "n int, p int", "p")
	to.Mode = format.Append
	// The entries are as Spark writes them, from before the folder was moved.
	var entries, names []string
	for _, row := range []string{"1|1", "2|1", "3|2", "4|1"} {
		before := strings.Join(filesBelow(t, folder), "\n")
		save(t, to, row)
		for _, name := range filesBelow(t, folder) {
			if strings.HasPrefix(name, "p=") && !strings.Contains(before, name) {
				names, entries = append(names, name), append(entries, `{"path":"file:///old%20place/`+name+`","size":488,"isDir":false,"action":"add"}`)
			}
		}
	}
	log := func(name string, lines ...string) {
		if err := folder.Join("_spark_metadata", name).Replace(ctx, []byte(strings.Join(append([]string{"v1"}, lines...), "\n"))); err != nil {
			t.Fatal(err)
		}
	}
	log("9.compact", entries[0], entries[1])
	log("10", entries[2])
	expectRows(t, source(folder), "1|1 2|1 3|2")
	expectRows(t, source(folder.Join("p=1")), "1 2")
	expectRows(t, source(folder.Join("p=1/*")), "1 2")
	expectRows(t, source(folder.Join(names[3])), "4")

	if err := format.Save(ctx, to, writing(t, to.Schema, "5|1")); fault.ClassOf(err) != "UNSUPPORTED_FEATURE.TABLE_OPERATION" {
		t.Errorf("an append that no reader would see gave %v", err)
	}
	if err := folder.Join(names[0]).Delete(ctx); err != nil {
		t.Fatal(err)
	}
	if _, _, err := load(t, source(folder)); fault.ClassOf(err) != "FAILED_READ_FILE.FILE_NOT_EXIST" {
		t.Errorf("a committed file that is gone gave %v", err)
	}
	log("12")
	if _, _, err := load(t, source(folder)); err == nil || !strings.Contains(err.Error(), "batch 11") {
		t.Errorf("a gap in the log gave %v", err)
	}
}
