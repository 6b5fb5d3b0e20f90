package object

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func TestTheCacheStaysInItsLimitAndKeepsWhatIsUsed(t *testing.T) {
	const limit = 20 * leastBytes
	c, data := NewCache(t.TempDir(), limit), make([]byte, leastBytes)
	c.put("used", data)
	for i := range 60 {
		c.put(strconv.Itoa(i), data)
		if err := os.Chtimes(c.file(strconv.Itoa(i)), time.Time{}, time.Unix(int64(i+1), 0)); err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(filepath.Join(c.folder, "*", "*"))
		if size := len(files) * (len(data) + 4); size > limit || !c.get("used", data) {
			t.Fatalf("after %d blocks it has %d bytes, or has lost the one in use", i, size)
		}
	}
	if c.get("0", data) || !c.get("59", data) {
		t.Error("it did not drop the oldest")
	}
}
