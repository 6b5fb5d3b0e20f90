package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// commitTime is when a version was committed, in microseconds.
type commitTime struct{ version, micros int64 }

// commitTimes returns the times of the commits in the log, which rise strictly.
// As in Spark they are the files' own, unless the commits hold their times.
func (l *Log) commitTimes(ctx context.Context) (times []commitTime, oldest int64, err error) {
	latest, err := l.Latest(ctx)
	if err != nil {
		return nil, 0, err
	}
	found, err := l.list(ctx, 0)
	if err != nil {
		return nil, 0, err
	}
	previous := int64(0)
	for _, version := range slices.Sorted(maps.Keys(found.commits)) {
		millis := found.commits[version].Modified.UnixMilli()
		if latest.metadata.enabled(commitTimesKey) {
			info, err := l.commitInfo(ctx, version)
			if err != nil {
				return nil, 0, err
			}
			millis = cmp.Or(info.InCommitTimestamp, millis)
		}
		previous = max(millis, previous+1)
		times = append(times, commitTime{version, previous * 1000})
	}
	return times, found.oldest(), nil
}

func (l *Log) commitInfo(ctx context.Context, version int64) (*commitInfo, error) {
	actions, err := l.readCommit(ctx, version)
	for _, a := range actions {
		if a.CommitInfo != nil {
			return a.CommitInfo, nil
		}
	}
	return &commitInfo{}, err
}

// versionAt returns the version that was current at an instant.
func (l *Log) versionAt(ctx context.Context, micros int64) (int64, error) {
	times, oldest, err := l.commitTimes(ctx)
	if err != nil {
		return 0, err
	}
	times = slices.DeleteFunc(times, func(t commitTime) bool { return t.version < oldest })
	show := func(micros int64) string { return time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999 MST") }
	switch after := slices.IndexFunc(times, func(t commitTime) bool { return t.micros > micros }); {
	case len(times) == 0:
		return 0, fault.Analysis.New("DELTA_NO_COMMITS_FOUND", "The log of the Delta table at %s has no commit times left. Read it by version.", l.folder)
	case after == 0:
		return 0, fault.Analysis.New("DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION",
			"%s is before the oldest version of the Delta table at %s, which is from %s.", show(micros), l.folder, show(times[0].micros))
	case after > 0:
		return times[after-1].version, nil
	}
	last := times[len(times)-1]
	if micros > last.micros {
		return 0, fault.Analysis.New("DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
			"%s is after the newest version of the Delta table at %s, which is from %s.", show(micros), l.folder, show(last.micros))
	}
	return last.version, nil
}

// FirstVersionFrom returns the first version committed at or after an instant, in microseconds.
func (l *Log) FirstVersionFrom(ctx context.Context, micros int64) (int64, error) {
	times, _, err := l.commitTimes(ctx)
	if err != nil {
		return 0, err
	}
	if at := slices.IndexFunc(times, func(t commitTime) bool { return t.micros >= micros }); at >= 0 {
		return times[at].version, nil
	}
	return 0, fault.Analysis.New("DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
		"The Delta table at %s has no commit at or after %s.", l.folder, time.UnixMicro(micros).UTC())
}

// historyRow is a row of DESCRIBE HISTORY. Job, Notebook and ClusterID are a cloud service's, and stay NULL.
type historyRow struct {
	Version    int64              `json:"version"`
	Timestamp  instant            `json:"timestamp"`
	UserID     string             `json:"userId,omitempty"`
	UserName   string             `json:"userName,omitempty"`
	Operation  string             `json:"operation,omitempty"`
	Parameters map[string]*string `json:"operationParameters,omitempty"`
	Job        *struct {
		JobID       string `json:"jobId"`
		JobName     string `json:"jobName"`
		JobRunID    string `json:"jobRunId"`
		RunID       string `json:"runId"`
		JobOwnerID  string `json:"jobOwnerId"`
		TriggerType string `json:"triggerType"`
	} `json:"job"`
	Notebook *struct {
		NotebookID string `json:"notebookId"`
	} `json:"notebook"`
	ClusterID      string             `json:"clusterId,omitempty"`
	ReadVersion    *int64             `json:"readVersion"`
	IsolationLevel string             `json:"isolationLevel,omitempty"`
	IsBlindAppend  *bool              `json:"isBlindAppend"`
	Metrics        map[string]*string `json:"operationMetrics,omitempty"`
	UserMetadata   string             `json:"userMetadata,omitempty"`
	EngineInfo     string             `json:"engineInfo,omitempty"`
}

// History returns the rows of DESCRIBE HISTORY, newest first: all, or up to a positive limit.
func (t *Table) History(ctx context.Context, limit int) (*table.Memory, error) {
	log := t.opened.log
	times, _, err := log.commitTimes(ctx)
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		times = times[max(0, len(times)-limit):]
	}
	var rows []historyRow
	for _, at := range slices.Backward(times) {
		info, err := log.commitInfo(ctx, at.version)
		if err != nil {
			return nil, err
		}
		rows = append(rows, historyRow{
			Version: at.version, Timestamp: instant(at.micros), UserID: info.UserID, UserName: info.UserName,
			Operation: info.Operation, Parameters: asText(info.OperationParameters), ReadVersion: info.ReadVersion,
			IsolationLevel: info.IsolationLevel, IsBlindAppend: info.IsBlindAppend, Metrics: asText(info.OperationMetrics),
			UserMetadata: info.UserMetadata, EngineInfo: info.EngineInfo,
		})
	}
	return memoryOf("history", rows), nil
}

func asText(values map[string]any) map[string]*string {
	if values == nil {
		return nil
	}
	texts := make(map[string]*string, len(values))
	for key, value := range values {
		if text, ok := value.(string); ok {
			texts[key] = &text
		} else if texts[key] = nil; value != nil {
			texts[key] = new(jsonOf(value))
		}
	}
	return texts
}

// jsonOf encodes a value that came from JSON or is plain text, which cannot fail.
func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// memoryOf returns structs as the rows of a command's result.
func memoryOf[Row any](label string, rows []Row) *table.Memory {
	codec := newCodec(reflect.TypeFor[Row](), false)
	for _, column := range codec.children {
		column.requirePrimitives()
	}
	all := vector.Empty(codec.dataType)
	for _, row := range rows {
		codec.write(all, reflect.ValueOf(row))
	}
	return &table.Memory{Label: label, Fields: codec.dataType.Fields, Batches: []*vector.Batch{{Columns: all.Children, Len: all.Len}}}
}

// requirePrimitives makes the numbers and flags inside a struct NOT NULL, as Spark's are.
func (c *codec) requirePrimitives() {
	for i := range c.dataType.Fields {
		child := c.children[i]
		c.dataType.Fields[i].Nullable = child.optional || child.dataType.IsNested() || child.dataType.Kind == types.KindString
		child.requirePrimitives()
	}
}
