package variant

import (
	"math/rand/v2"
	"strings"
	"testing"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

const noKeys = "\x01\x00\x00"

func join(value, metadata string) (*vector.Vector, error) {
	parts := vector.Empty(Parts)
	parts.Children[0].AppendString(value)
	parts.Children[1].AppendString(metadata)
	parts.EndRow()
	return Join(nil, parts)
}

func TestJoinRefusesWhatIsNoVariant(t *testing.T) {
	// Each level is an array whose two elements are the same bytes.
	shared := "\x00"
	for range 40 {
		shared = "\x03\x02\x00\x00" + string([]byte{byte(len(shared))}) + shared
	}
	for name, c := range map[string]struct{ value, metadata, class string }{
		"no metadata":           {"\x00", "", "MALFORMED_VARIANT"},
		"another version":       {"\x00", "\x02\x00\x00", "MALFORMED_VARIANT"},
		"keys cut short":        {"\x00", "\x01\x01\x00\x05a", "MALFORMED_VARIANT"},
		"no value":              {"", noKeys, "MALFORMED_VARIANT"},
		"a string cut short":    {"\x40\x09\x00\x00\x00a", noKeys, "MALFORMED_VARIANT"},
		"a key that is missing": {"\x02\x01\x00\x00\x01\x00", noKeys, "MALFORMED_VARIANT"},
		"a scale of 39":         {"\x20\x27\x01\x00\x00\x00", noKeys, "MALFORMED_VARIANT"},
		"shared bytes":          {shared, noKeys, "MALFORMED_VARIANT"},
		"a time of day":         {"\x44" + strings.Repeat("\x00", 8), noKeys, "UNKNOWN_PRIMITIVE_TYPE_IN_VARIANT"},
	} {
		if _, err := join(c.value, c.metadata); fault.ClassOf(err) != c.class {
			t.Errorf("%s: got %v, want %s", name, err, c.class)
		}
	}
}

func TestWhatJoinTakesCanBeRead(t *testing.T) {
	var b Builder
	object := b.Open()
	b.Key("list")
	array := b.Open()
	b.Element()
	b.Decimal(vector.DecimalOf(-1250), 2)
	b.Element()
	b.String(strings.Repeat("x", 70))
	b.Close(array, Array)
	b.Key("a")
	b.Long(70_000)
	b.Close(object, Object)
	out := vector.Empty(types.Variant)
	if err := b.Finish(out); err != nil {
		t.Fatal(err)
	}
	random, sound, taken := rand.New(rand.NewPCG(1, 2)), Of(out.Str(0)), 0
	for range 20_000 {
		parts := [][]byte{[]byte(sound.data), []byte(sound.keys)}
		damaged := parts[random.IntN(2)]
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		joined, err := join(string(parts[0]), string(parts[1]))
		if err != nil {
			continue
		}
		// Copy visits every part, and would panic outside the bytes.
		b.Copy(Of(joined.Str(0)))
		b.Reset()
		taken++
	}
	if taken == 0 || taken == 20_000 {
		t.Errorf("Join took %d of the damaged values", taken)
	}
}

func TestUUIDReadsAsText(t *testing.T) {
	joined, err := join("\x50\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff", noKeys)
	if err != nil {
		t.Fatal(err)
	}
	text := vector.Empty(types.String)
	if Of(joined.Str(0)).AppendTo(text); text.Str(0) != "00112233-4455-6677-8899-aabbccddeeff" {
		t.Errorf("got %s", text.Str(0))
	}
}
