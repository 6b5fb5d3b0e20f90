package streaming

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// OutputMode says which rows of the result each micro-batch hands to the sink.
type OutputMode string

// The output modes, as Spark prints them.
const (
	Append   OutputMode = "Append"   // rows that will not change again
	Update   OutputMode = "Update"   // rows that changed in the batch
	Complete OutputMode = "Complete" // the whole result
)

// ParseOutputMode reads what was passed to outputMode(), which may be nothing.
func ParseOutputMode(text string) (OutputMode, error) {
	for _, mode := range []OutputMode{Append, Update, Complete} {
		if text == "" || strings.EqualFold(text, string(mode)) {
			return mode, nil
		}
	}
	return "", fault.IllegalArgument.New("STREAMING_OUTPUT_MODE.INVALID", "The output mode must be append, update or complete, not %q.", text)
}

// Sink takes the output of one run of one query.
type Sink interface {
	Description() string
	// Start checks that the sink can take the query's output, and readies it to be read.
	Start(ctx context.Context, run Run) error
	// Add takes a batch, whose rows write produces, and returns how many it took.
	// After a restart it may be given the last batch again.
	Add(ctx context.Context, batch int64, write func(table.Sink) error) (rows int64, err error)
}

// pacedSink is a Sink that should not be given batches as fast as rows can arrive.
type pacedSink interface{ Pace() time.Duration }

// Run is what a query tells its sink.
type Run struct {
	QueryID string
	Schema  types.Schema
	Mode    OutputMode
	// Logged is the last batch in the checkpoint, or -1.
	Logged int64
}

// gatherer is a table.Sink that counts rows, and keeps at least the first limit of them.
type gatherer struct {
	limit int

	mu    sync.Mutex
	parts map[int]*gatheredPart
}

type gatheredPart struct {
	room    int
	rows    int64
	batches []*vector.Batch
}

func gather(write func(table.Sink) error, limit int) (batches []*vector.Batch, rows int64, err error) {
	g := &gatherer{limit: limit, parts: map[int]*gatheredPart{}}
	if err := write(g); err != nil {
		return nil, 0, err
	}
	for _, number := range slices.Sorted(maps.Keys(g.parts)) {
		batches, rows = append(batches, g.parts[number].batches...), rows+g.parts[number].rows
	}
	return batches, rows, nil
}

func (g *gatherer) OpenPart(_ context.Context, number int) (table.Part, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parts[number] = &gatheredPart{room: g.limit}
	return g.parts[number], nil
}

func (p *gatheredPart) Write(b *vector.Batch) error {
	if p.rows += int64(b.Len); p.room > 0 {
		p.batches, p.room = append(p.batches, b.Clone()), p.room-b.Len
	}
	return nil
}

func (p *gatheredPart) Close() error { return nil }
func (p *gatheredPart) Abort()       {}

// Noop is the sink that runs a query and keeps nothing.
type Noop struct{}

// Description names the sink in progress reports.
func (Noop) Description() string { return "NoopSink" }

// Start accepts any output.
func (Noop) Start(context.Context, Run) error { return nil }

// Add counts the rows.
func (Noop) Add(_ context.Context, _ int64, write func(table.Sink) error) (int64, error) {
	_, rows, err := gather(write, 0)
	return rows, err
}
