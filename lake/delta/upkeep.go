package delta

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
)

// latestWritable is Latest for a caller that will change the table or its folder.
func (l *Log) latestWritable(ctx context.Context) (*Snapshot, error) {
	s, err := l.Latest(ctx)
	if err != nil {
		return nil, err
	}
	return s, s.protocol.checkWritable(l.folder, s.metadata, s.layout.declared)
}

// upkeep begins a commit whose actions the caller puts together itself.
func (s *Snapshot) upkeep(operation string, settings *types.Settings) *write {
	return &write{log: s.log, read: s, definition: s.definition, target: &Target{Operation: operation, Settings: settings}}
}

// commitUpkeep commits some actions, with what the history will say of them.
func (w *write) commitUpkeep(ctx context.Context, actions []action, parameters map[string]any, metrics map[string]int64) error {
	info := w.describe(metrics)
	info.OperationParameters, info.IsBlindAppend = parameters, new(actions == nil)
	if !w.exclusive {
		info.IsolationLevel = "SnapshotIsolation"
	}
	return w.commitActions(ctx, slices.Concat([]action{{CommitInfo: info}}, actions))
}

// record makes a commit that only adds a line to the history.
func (l *Log) record(ctx context.Context, settings *types.Settings, operation string, parameters map[string]any, metrics map[string]int64) error {
	for {
		s, err := l.latestWritable(ctx)
		if err != nil {
			return err
		}
		err = s.upkeep(operation, settings).commitUpkeep(ctx, nil, parameters, metrics)
		if class := fault.ClassOf(err); class != "DELTA_METADATA_CHANGED" && class != "DELTA_PROTOCOL_CHANGED" {
			return err
		}
	}
}

// sweeps reports whether a commit starts a vacuum that may delete unlisted files that were written from some time on.
func (c *commitInfo) sweeps(written time.Time) bool {
	if c.Operation != vacuumStart || written.IsZero() {
		return false
	}
	millis, given := c.OperationParameters["specifiedRetentionMillis"].(json.Number)
	if !given {
		millis, _ = c.OperationParameters["defaultRetentionMillis"].(json.Number)
	}
	retention := time.Duration(number(string(millis))) * time.Millisecond
	if c.EngineInfo == engineName {
		retention = max(retention, writeGrace)
	}
	return written.Before(time.UnixMilli(c.Timestamp).Add(-retention))
}
