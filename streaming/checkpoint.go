package streaming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"tarn/dataframe/fault"
	"tarn/lake/store"
)

// checkpoint is a query's durable position, in Spark's layout. With a zero
// folder it keeps nothing, for sinks whose rows do not outlive the query.
//
// offsets/N is written before batch N runs and commits/N after the sink has it,
// so a batch with offsets and no commit is run again, over the same rows.
type checkpoint struct {
	folder  store.Path
	id      string
	release func()
}

// logVersion is the first line of every log file.
const logVersion = "v1"

// keptBatches is Spark's spark.sql.streaming.minBatchesToRetain.
const keptBatches = 100

// plannedBatch is an entry of the offsets log.
type plannedBatch struct {
	WatermarkMs int64             `json:"batchWatermarkMs"`
	TimestampMs int64             `json:"batchTimestampMs"`
	Conf        map[string]string `json:"conf"`
	ends        []Offset
}

// position is where a query stands.
type position struct {
	// next is the first batch that is not committed, and done is where the one before it ended.
	next int64
	done []Offset
	// unfinished is batch next, if it is already in the offsets log.
	unfinished *plannedBatch
}

// logged returns the last batch in the offsets log, or -1, and its offsets.
func (p position) logged() (batch int64, ends []Offset) {
	if p.unfinished != nil {
		return p.next, p.unfinished.ends
	}
	return p.next - 1, p.done
}

// openCheckpoint locks a checkpoint and reads it. A new one is not written until establish.
func openCheckpoint(ctx context.Context, folder store.Path, sources int) (*checkpoint, position, error) {
	c := &checkpoint{folder: folder, id: uuid.NewString(), release: func() {}}
	at := position{done: make([]Offset, sources)}
	if folder.IsZero() {
		return c, at, nil
	}
	var err error
	if c.release, err = folder.Join(".tarn-lock").TryLock(ctx); errors.Is(err, fs.ErrExist) {
		return nil, at, c.inUse()
	} else if err != nil {
		return nil, at, err
	}
	if err := c.recover(ctx, &at); err != nil {
		c.release()
		return nil, at, err
	}
	return c, at, nil
}

func (c *checkpoint) inUse() error {
	return fault.Spark.New("CONCURRENT_STREAM_LOG_UPDATE",
		"Another process is running a query on the checkpoint %s. Stop that one, or give this query a checkpoint of its own.", c.folder)
}

func (c *checkpoint) damaged(format string, args ...any) error {
	return fault.Spark.New("STREAMING_CHECKPOINT_DAMAGED",
		"The checkpoint %s cannot be used: %s. Restore it, or start over with a new checkpoint and a new output.", c.folder, fmt.Sprintf(format, args...))
}

func (c *checkpoint) recover(ctx context.Context, at *position) error {
	planned, err := c.batches(ctx, "offsets")
	if err != nil {
		return err
	}
	committed, err := c.batches(ctx, "commits")
	if err != nil {
		return err
	}
	if err := c.readID(ctx, len(planned)+len(committed) > 0); err != nil {
		return err
	}
	if hasState, err := c.folder.Join("state").Exists(ctx); err != nil {
		return err
	} else if hasState {
		return fault.NotSupported("Spark's state files, which the checkpoint %s holds", c.folder)
	}
	last, lastCommitted := slices.Max(append(planned, -1)), slices.Max(append(committed, -1))
	if lastCommitted > last {
		return c.damaged("batch %d is committed, but offsets/%d is gone", lastCommitted, lastCommitted)
	}
	if at.next = last + 1; lastCommitted < last {
		at.next = last
		if at.unfinished, err = c.readOffsets(ctx, last, len(at.done)); err != nil {
			return err
		}
	}
	if at.next == 0 {
		return nil
	}
	previous, err := c.readOffsets(ctx, at.next-1, len(at.done))
	if err == nil {
		at.done = previous.ends
	}
	return err
}

func (c *checkpoint) batches(ctx context.Context, log string) ([]int64, error) {
	entries, err := c.folder.Join(log).List(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var batches []int64
	for _, entry := range entries {
		if batch, err := strconv.ParseInt(entry.Name, 10, 64); err == nil {
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

type queryMetadata struct {
	ID string `json:"id"`
}

func (c *checkpoint) readID(ctx context.Context, used bool) error {
	data, err := c.folder.Join("metadata").Read(ctx)
	var metadata queryMetadata
	switch {
	case errors.Is(err, fs.ErrNotExist) && used:
		return fault.Spark.New("STREAMING_CHECKPOINT_MISSING_METADATA_FILE",
			"The checkpoint %s has batches but no metadata file. That file holds the query's id, without which the sink would take rows twice. "+
				"Restore it, or start over with a new checkpoint and a new output.", c.folder)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case json.Unmarshal(data, &metadata) != nil || uuid.Validate(metadata.ID) != nil:
		return c.damaged("its metadata file holds no query id")
	}
	c.id = metadata.ID
	return nil
}

// establish makes the query's id durable, before anything is written under it.
func (c *checkpoint) establish(ctx context.Context) error {
	if c.folder.IsZero() {
		return nil
	}
	err := c.folder.Join("metadata").PutIfAbsent(ctx, []byte(jsonOf(queryMetadata{c.id})))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (c *checkpoint) checkStateless(ctx context.Context) error {
	if c.folder.IsZero() {
		return nil
	}
	if hasState, err := c.folder.Join(stateFolder).Exists(ctx); !hasState {
		return err
	}
	return c.damaged("it holds the state of an aggregation, and this query has none")
}

func (c *checkpoint) sourceFolder(source int) store.Path {
	if c.folder.IsZero() {
		return store.Path{}
	}
	return c.folder.Join("sources", strconv.Itoa(source))
}

func (c *checkpoint) entry(log string, batch int64) store.Path {
	return c.folder.Join(log, strconv.FormatInt(batch, 10))
}

func (c *checkpoint) readOffsets(ctx context.Context, batch int64, sources int) (*plannedBatch, error) {
	data, err := c.entry("offsets", batch).Read(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, c.damaged("offsets/%d is gone", batch)
	} else if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	planned := &plannedBatch{}
	switch {
	case lines[0] != logVersion && len(lines) > 2:
		return nil, c.damaged("offsets/%d has the format %.20q, and this Tarn reads %s", batch, lines[0], logVersion)
	case len(lines) < 3 || json.Unmarshal([]byte(lines[1]), planned) != nil:
		return nil, c.damaged("offsets/%d is cut short or garbled", batch)
	case len(lines)-2 != sources:
		return nil, c.damaged("it was made by a query of %d sources, and this one has %d", len(lines)-2, sources)
	}
	for _, line := range lines[2:] {
		if line == "-" {
			line = ""
		} else if !json.Valid([]byte(line)) {
			return nil, c.damaged("offsets/%d is cut short or garbled", batch)
		}
		planned.ends = append(planned.ends, Offset(line))
	}
	return planned, nil
}

func (c *checkpoint) logOffsets(ctx context.Context, batch int64, planned *plannedBatch) error {
	lines := []string{jsonOf(planned)}
	for _, end := range planned.ends {
		if end == "" {
			end = "-"
		}
		lines = append(lines, string(end))
	}
	return c.log(ctx, "offsets", batch, lines...)
}

func (c *checkpoint) logCommit(ctx context.Context, batch int64) error {
	return c.log(ctx, "commits", batch, `{"nextBatchWatermarkMs":0}`)
}

func (c *checkpoint) log(ctx context.Context, log string, batch int64, lines ...string) error {
	if c.folder.IsZero() {
		return nil
	}
	if there, err := c.folder.Join("metadata").Exists(ctx); err != nil {
		return err
	} else if !there {
		return c.damaged("it was deleted while the query ran")
	}
	err := c.entry(log, batch).PutIfAbsent(ctx, []byte(logVersion+"\n"+strings.Join(lines, "\n")))
	if errors.Is(err, fs.ErrExist) {
		return c.inUse()
	} else if err != nil || batch < keptBatches {
		return err
	}
	return c.entry(log, batch-keptBatches).Delete(ctx)
}

// jsonOf encodes one of this package's own plain structs, which cannot fail.
func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
