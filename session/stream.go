package session

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/show"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/lake/catalog"
	"tarn/lake/delta"
	"tarn/lake/store"
	"tarn/streaming"
)

// Streams returns the streaming queries of all sessions. This one's have s as their owner.
func (s *Session) Streams() *streaming.Manager { return &s.engine.streams }

// UnseenFailures returns the failures of streaming queries that no notebook code was given.
func (e *Engine) UnseenFailures() []error { return e.streams.UnseenFailures() }

// AwaitStreams waits, as a batch read would, for the backlog of every query that writes a table.
func (e *Engine) AwaitStreams(ctx context.Context) error { return e.streams.AwaitAll(ctx) }

// ReadStream opens the source that spark.readStream was given.
func (a *Action) ReadStream(ctx context.Context, source Source) (table.Table, error) {
	paths, err := a.resolvePaths(source.Paths, source.Options)
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(source.Format)
	if name == "" {
		if name, err = a.formatAt(ctx, "", paths...); err != nil {
			return nil, err
		}
	}
	switch {
	case name != deltaFormat && name != "rate":
		return nil, fault.NotSupported("the format %q as a stream's source; it has delta and rate", name)
	case source.Schema != nil:
		return nil, fault.Analysis.New("DELTA_UNSUPPORTED_SCHEMA_DURING_READ", "A %s source has its own schema. Leave schema() out.", name)
	case name == "rate":
		rate, err := streaming.NewRate(source.Options)
		return &streaming.Input{Source: rate}, err
	case len(paths) != 1:
		return nil, fault.IllegalArgument.New("DELTA_PATH_NOT_SPECIFIED", "A Delta stream is read from one path, the table's folder. %d were given.", len(paths))
	}
	return a.deltaStream(ctx, paths[0], source.Options)
}

func (a *Action) deltaStream(ctx context.Context, folder store.Path, options table.Options) (table.Table, error) {
	source, err := streaming.NewDeltaSource(ctx, folder, options, a.Settings)
	return &streaming.Input{Source: source}, err
}

// streamEntry returns the query of readStream.table.
func (a *Action) streamEntry(ctx context.Context, entry *catalog.Table, options table.Options) (syntax.Query, error) {
	if entry.Format != deltaFormat {
		return nil, fault.NotSupported("reading %s as a stream, since it is not a Delta table", quotedName(entry))
	}
	input, err := a.deltaStream(ctx, entry.Location, options)
	return &syntax.Source{Table: input}, err
}

// StreamDestination is what df.writeStream was given.
type StreamDestination struct {
	// Destination's Mode is unused.
	Destination
	// Table is the name given to toTable, or nil.
	Table      []string
	QueryName  string
	OutputMode streaming.OutputMode
	Trigger    streaming.Trigger
}

// StartStream starts a query in the background, in a clone of the session.
func (a *Action) StartStream(ctx context.Context, query syntax.Query, to StreamDestination) (_ *streaming.Query, err error) {
	to.QueryName = cmp.Or(to.QueryName, to.Options.String("queryName", ""))
	var output streaming.Output = noOutput{}
	if open := a.engine.config.OpenOutput; open != nil {
		output = open()
	}
	defer func() {
		if err != nil {
			output.Close()
		}
	}()
	// The sink keeps these settings, and what it says from now on belongs to the query.
	a.Settings.Notify = output.Notice
	spec := streaming.Spec{
		Name: to.QueryName, Owner: a.session, Planner: &streamPlanner{session: a.session.Clone(), query: query, output: output},
		Mode: to.OutputMode, Trigger: to.Trigger, Settings: a.Settings, Output: output,
	}
	if spec.Checkpoint, err = a.checkpointOf(to); err != nil {
		return nil, err
	}
	// publish gives the output its name, once the sink has started.
	publish := func() error { return nil }
	switch name := strings.ToLower(to.Format); {
	case to.Table != nil || name == "" || name == deltaFormat:
		var entry *catalog.Table
		if spec.Sink, entry, err = a.deltaSink(ctx, to); entry != nil {
			publish = func() error { return a.engine.catalog.CreateTable(ctx, entry) }
		}
		if err == nil && spec.Checkpoint.IsZero() {
			err = fault.Analysis.New("", "checkpointLocation must be specified for a stream into a Delta table. "+
				"Set option(\"checkpointLocation\", …), or the setting %s.", checkpointsKey)
		}
	case name == "memory":
		spec.Sink, publish, err = a.memorySink(ctx, to.QueryName)
	case name == "console":
		spec.Sink, err = a.consoleSink(to, output)
	case name == "noop":
		spec.Sink = streaming.Noop{}
	default:
		err = noSuchSink(name)
	}
	if err != nil {
		return nil, err
	}
	started, err := a.engine.streams.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := publish(); err != nil {
		started.Stop()
		return nil, err
	}
	return started, nil
}

func noSuchSink(name string) error {
	return fault.NotSupported("the format %q as a stream's sink; it has delta, console, memory and noop", name)
}

// checkpointsKey names a folder of checkpoints, one for each query name.
const checkpointsKey = "spark.sql.streaming.checkpointLocation"

func (a *Action) checkpointOf(to StreamDestination) (store.Path, error) {
	if written, given := to.Options.Get("checkpointLocation"); given {
		return a.engine.paths.Resolve(written)
	}
	if a.Settings.Conf[checkpointsKey] == "" {
		return store.Path{}, nil
	}
	all, err := a.engine.paths.Resolve(a.Settings.Conf[checkpointsKey])
	if err != nil {
		return store.Path{}, err
	}
	return all.Below(cmp.Or(to.QueryName, uuid.NewString()))
}

// deltaSink also returns the catalog's entry for a table that toTable creates.
func (a *Action) deltaSink(ctx context.Context, to StreamDestination) (_ streaming.Sink, created *catalog.Table, err error) {
	entry, isNew, err := a.streamTarget(ctx, to)
	switch {
	case err != nil:
		return nil, nil, err
	case entry.Format != deltaFormat:
		return nil, nil, noSuchSink(entry.Format)
	case isNew:
		created = entry
	}
	return streaming.NewDeltaSink(delta.Target{Folder: entry.Location, PartitionBy: to.PartitionBy, Options: to.Options, Settings: a.Settings}), created, nil
}

func (a *Action) streamTarget(ctx context.Context, to StreamDestination) (entry *catalog.Table, isNew bool, err error) {
	location, err := a.location(to.Path, to.Options)
	switch {
	case err != nil:
		return nil, false, err
	case to.Table == nil && location.IsZero():
		return nil, false, fault.IllegalArgument.New("PATH_OPTION_NOT_SET_CORRECTLY", "start() needs a path. To write a table, call toTable(name).")
	case to.Table == nil:
		entry = &catalog.Table{Location: location}
		entry.Format, err = a.formatAt(ctx, to.Format, location)
		return entry, false, err
	}
	if entry, err = a.findEntry(ctx, to.Table); err != nil {
		return nil, false, err
	} else if entry == nil && a.findView(to.Table) == nil {
		entry, err = a.newEntry(ctx, &syntax.CreateTable{Name: to.Table, Format: to.Format, Options: to.Options}, nil)
		return entry, true, err
	}
	if entry, err = a.requireTable(ctx, to.Table, "toTable"); err != nil {
		return nil, false, err
	}
	if to.Format != "" && !strings.EqualFold(to.Format, entry.Format) || !location.IsZero() && !location.SameAs(entry.Location) {
		err = fault.Analysis.New("INCOMPATIBLE_TABLE_DEFINITION",
			"The table %s is %s at %s, and the stream names another format or path. Leave those out.", quotedName(entry), entry.Format, entry.Location)
	}
	return entry, false, err
}

func (a *Action) memorySink(ctx context.Context, name string) (_ streaming.Sink, publish func() error, err error) {
	if name == "" {
		return nil, nil, fault.Analysis.New("", "queryName must be specified for a memory sink, to name the view of its rows.")
	}
	memory := &streaming.Memory{}
	memory.BeforeScan = func(ctx context.Context) error {
		return a.engine.streams.AwaitSink(ctx, memory, a.session.Begin().Settings)
	}
	return memory, func() error { return a.CreateTempView(ctx, []string{name}, &syntax.Source{Table: memory}, false, true) }, nil
}

func (a *Action) consoleSink(to StreamDestination, output streaming.Output) (streaming.Sink, error) {
	rows, err := to.Options.Int("numRows", 20)
	if err != nil {
		return nil, err
	}
	console := &streaming.Console{Layout: show.Options{Rows: int(min(max(rows, 0), math.MaxInt32-1)), Zone: a.Settings.Zone}, Out: output}
	if truncate, err := to.Options.Bool("truncate", true); err != nil {
		return nil, err
	} else if truncate {
		console.Layout.Truncate = 20
	}
	return console, nil
}

// noOutput is the output of a query in an engine that has nowhere to show it.
type noOutput struct{}

func (noOutput) Write([]byte) (int, error) {
	return 0, fault.NotSupported("the console sink in an engine with no console")
}
func (noOutput) Notice(string) {}
func (noOutput) Close()        {}

// streamPlanner plans a stream's batches from its bound syntax tree.
type streamPlanner struct {
	session *Session
	query   syntax.Query
	output  streaming.Output
	batch   *Action
}

func (p *streamPlanner) Analyze(ctx context.Context, batchTime time.Time) (*plan.Query, error) {
	p.batch = p.session.Begin()
	p.batch.Settings.Now, p.batch.Settings.Salt, p.batch.Settings.Notify = batchTime, rand.Int64()|1, p.output.Notice
	return p.batch.Analyze(ctx, p.query)
}

func (p *streamPlanner) Write(ctx context.Context, node plan.Node, sink table.Sink) error {
	return p.batch.feed(ctx, &plan.Query{Root: node})(sink)
}
