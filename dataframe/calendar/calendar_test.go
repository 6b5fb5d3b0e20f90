package calendar

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
)

func TestCivilAgreesWithPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	dates := []int32{math.MinInt32 + 400, math.MaxInt32 - 400}
	for i := range int32(20000) {
		dates = append(dates, i-5000, r.Int32()-1<<30)
	}
	for _, date := range dates {
		want := time.Unix(int64(date)*86400, 0).UTC()
		year, month, day := Civil(date)
		weekYear, week := ISOWeek(date)
		wantWeekYear, wantWeek := want.ISOWeek()
		got := [...]int32{year, month, day, DayOfYear(date), (Weekday(date) + 1) % 7, weekYear, week}
		for i, n := range [...]int{want.Year(), int(want.Month()), want.Day(), want.YearDay(), int(want.Weekday()), wantWeekYear, wantWeek} {
			if int(got[i]) != n {
				t.Fatalf("day %d: got %v, want %v", date, got, want)
			}
		}
		if back, ok := ParseDate(string(AppendDate(nil, date))); !ok || back != date {
			t.Fatalf("day %d came back as %d", date, back)
		}
	}
}

func zoneNamed(t *testing.T, name string) *Zone {
	t.Helper()
	location, err := LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return NewZone(location)
}

func TestZoneInAnyOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "+05:45"} {
		zone := zoneNamed(t, name)
		for range 20000 {
			instant := (r.Int64N(250*365*48) - 100*365*48) * 30 * Minute
			_, seconds := time.UnixMicro(instant).In(zone.Location).Zone()
			local := zone.Local(instant)
			if local != instant+int64(seconds)*Second {
				t.Fatalf("%s at %d: the offset is %d, want %d seconds", name, instant, local-instant, seconds)
			}
			if first := zone.Instant(local); first > instant || zone.Local(first) != local || zone.InstantNear(local, instant) != instant {
				t.Fatalf("%s at %d: came back as %d", name, instant, first)
			}
		}
	}
}

func TestOnlyRealZonesLoad(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "../UTC", "/etc/localtime", "America", "+19", "+1:", "Mars/Olympus"} {
		if _, err := LoadLocation(name); fault.ClassOf(err) != "INVALID_TIMEZONE" {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestPatternsReadWhatTheyWrite(t *testing.T) {
	r, zone := rand.New(rand.NewPCG(5, 6)), zoneNamed(t, "America/St_Johns")
	for policy, sources := range map[string][]string{
		"CORRECTED": {"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyyMMddHHmmss.SSSZ", "d MMMM y G, h:m:s.SSSSSS a OOOO", "y/D[ kk''mm''ss.SSS] xx"},
		"LEGACY":    {"EEE, d MMM yyyy HH:mm:ss.S Z", "yyyyMMddHHmmssSSSXXX"},
	} {
		for _, source := range sources {
			pattern, err := Compile(source, Parsing, &types.Settings{Conf: map[string]string{"spark.sql.legacy.timeParserPolicy": policy}})
			if err != nil {
				t.Fatal(err)
			}
			for range 500 {
				instant := r.Int64N(4e12) * Millisecond
				text := string(pattern.AppendTimestamp(nil, instant, zone))
				if back, err := pattern.ParseTimestamp(text, NewZone(nil)); err != nil || back != instant {
					t.Fatalf("%q by %q: got %d (%v), want %d", text, source, back, err, instant)
				}
			}
		}
	}
}

func TestIntervalsAtTheirLimits(t *testing.T) {
	for kind, values := range map[*types.Type][]int64{
		types.DayTimeInterval:                      {0, -1, math.MaxInt64, math.MinInt64},
		types.Interval(types.Minute, types.Second): {Day + 1, math.MinInt64},
		types.YearMonthInterval:                    {-13, math.MaxInt32, math.MinInt32},
	} {
		for _, value := range values {
			text := string(AppendInterval(nil, value, kind))
			if back, ok := ParseIntervalOf(text, kind); !ok || back != value {
				t.Errorf("%s came back as %d, want %d", text, back, value)
			}
		}
	}
}
