package streaming

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"tarn/dataframe/calendar"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/lake/delta"
	"tarn/lake/store"
)

// DeltaSource reads a Delta table's rows, and then each commit that adds more.
type DeltaSource struct {
	folder   store.Path
	schema   types.Schema
	options  table.Options
	settings *types.Settings

	maxFiles, maxBytes                        int64
	ignoreDeletes, ignoreChanges, skipChanges bool
	exclude                                   *regexp.Regexp
}

// NewDeltaSource checks the options, and takes the columns that the table has now.
func NewDeltaSource(ctx context.Context, folder store.Path, options table.Options, settings *types.Settings) (*DeltaSource, error) {
	s := &DeltaSource{folder: folder, options: options, settings: settings}
	if err := s.readOptions(); err != nil {
		return nil, err
	}
	if delta.AsksForChanges(options) {
		return nil, fault.NotSupported("the Delta option readChangeFeed in a stream")
	}
	opened, err := delta.Open(ctx, folder, options, settings)
	if err != nil {
		return nil, err
	}
	s.schema = opened.Schema()
	return s, nil
}

func (s *DeltaSource) readOptions() error {
	options := s.options
	for _, name := range []string{"versionAsOf", "timestampAsOf", "schemaTrackingLocation", "withEventTimeOrder"} {
		if _, set := options.Get(name); set {
			return fault.NotSupported("the option %s on a Delta stream", name)
		}
	}
	var failures []error
	flag := func(name string, fallback bool) bool {
		value, err := options.Bool(name, fallback)
		failures = append(failures, err)
		return value
	}
	s.ignoreDeletes, s.skipChanges = flag("ignoreDeletes", false), flag("skipChangeCommits", false)
	s.ignoreChanges = flag("ignoreChanges", flag("ignoreFileDeletion", false))
	if !flag("failOnDataLoss", true) {
		failures = append(failures, fault.NotSupported("failOnDataLoss=false on a Delta stream"))
	}
	s.maxFiles, s.maxBytes = 1000, math.MaxInt64
	if text, set := options.Get("maxBytesPerTrigger"); set {
		if s.maxFiles, s.maxBytes = math.MaxInt64, parseBytes(text); s.maxBytes <= 0 {
			failures = append(failures, table.BadOption("maxBytesPerTrigger", text, "a size such as 512m"))
		}
	}
	var err error
	if s.maxFiles, err = options.Int("maxFilesPerTrigger", s.maxFiles); err != nil || s.maxFiles <= 0 {
		failures = append(failures, table.BadOption("maxFilesPerTrigger", options.String("maxFilesPerTrigger", ""), "a whole number above 0"))
	}
	if pattern, set := options.Get("excludeRegex"); set {
		if s.exclude, err = regexp.Compile(pattern); err != nil {
			failures = append(failures, table.BadOption("excludeRegex", pattern, "a regular expression with no look-around"))
		}
	}
	version, byVersion := options.Get("startingVersion")
	if n, err := strconv.ParseInt(version, 10, 64); byVersion && !strings.EqualFold(version, "latest") && (err != nil || n < 0) {
		failures = append(failures, table.BadOption("startingVersion", version, "a version or latest"))
	}
	if _, byTime := options.Get("startingTimestamp"); byTime && byVersion {
		failures = append(failures, fault.Analysis.New("DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET", "Give either startingVersion or startingTimestamp, not both."))
	}
	return errors.Join(failures...)
}

var sizeText = regexp.MustCompile(`^(\d+)([kmgtp]?)b?$`)

// parseBytes reads a size such as "10g". It returns 0 for anything else.
func parseBytes(text string) int64 {
	match := sizeText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseInt(match[1], 10, 64)
	shift := 10 * strings.Index(" kmgtp", cmp.Or(match[2], " "))
	return min(n, math.MaxInt64>>shift) << shift
}

// Folder returns the table's folder.
func (s *DeltaSource) Folder() store.Path { return s.folder }

// Description names the source in progress reports.
func (s *DeltaSource) Description() string { return "DeltaSource[" + s.folder.String() + "]" }

// Schema returns the table's columns, and then _metadata.
func (s *DeltaSource) Schema() types.Schema { return s.schema }

// HiddenColumns counts _metadata.
func (s *DeltaSource) HiddenColumns() int { return 1 }

// startingVersion returns the first commit that the options ask for, if they ask for one.
func (s *DeltaSource) startingVersion(ctx context.Context, log *delta.Log, latest int64) (version int64, asked string, err error) {
	if text, set := s.options.Get("startingTimestamp"); set {
		instant, ok := calendar.ParseTimestamp(text, calendar.NewZone(s.settings.Zone))
		if !ok {
			return 0, "", table.BadOption("startingTimestamp", text, "a timestamp")
		}
		version, err = log.FirstVersionFrom(ctx, instant)
		return version, text, err
	}
	asked = s.options.String("startingVersion", "")
	if strings.EqualFold(asked, "latest") {
		return latest + 1, asked, nil
	}
	if version, err = s.options.Int("startingVersion", 0); version > latest+1 {
		err = fault.Analysis.New("DELTA_VERSION_NOT_FOUND", "The Delta table at %s has no version %d to start from. Its newest is %d.", s.folder, version, latest)
	}
	return version, asked, err
}
