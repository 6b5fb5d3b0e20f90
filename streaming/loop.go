package streaming

import (
	"context"
	"slices"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
)

// idleCheck is how often an idle query looks at its sources unasked, since
// network disks do not tell of changes. A look is a few file lookups.
const idleCheck = 2 * time.Second

// loop is the state of a query's own goroutine.
type loop struct {
	query      *Query
	checkpoint *checkpoint
	feeds      []Feed
	at         position
	// aggregate is nil for a query with no state.
	aggregate *runningAggregate
	// newest is how far each source had got when last asked. A query that stops by itself asks once.
	newest []Offset
	meter  *meter
}

// open takes the checkpoint, and readies the state, the sources and the sink.
func (q *Query) open(ctx context.Context, analyzed *plan.Query) (_ *loop, err error) {
	l := &loop{query: q}
	if l.checkpoint, l.at, err = openCheckpoint(ctx, q.Checkpoint, len(q.inputs)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.checkpoint.release()
		}
	}()
	defer fault.Recover(&err)
	batch, logged := l.at.logged()
	q.ID = l.checkpoint.id
	if node := streamingAggregate(analyzed.Root); node != nil {
		l.aggregate, err = openAggregate(ctx, node, q.Mode, &stateLog{checkpoint: l.checkpoint, name: stateFolder + "/0"}, l.at.next)
	} else {
		err = l.checkpoint.checkStateless(ctx)
	}
	if err != nil {
		return nil, err
	}
	for i, input := range q.inputs {
		feed, err := input.Open(ctx, Opening{l.checkpoint.sourceFolder(i), logged[i], q.nudge})
		if err != nil {
			return nil, err
		}
		l.feeds = append(l.feeds, feed)
	}
	if err := q.Sink.Start(ctx, Run{QueryID: q.ID, Schema: analyzed.Schema, Mode: q.Mode, Logged: batch}); err != nil {
		return nil, err
	}
	return l, l.checkpoint.establish(ctx)
}

// run triggers batches until the trigger is spent, ctx ends or a batch fails.
func (l *loop) run(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if err := l.query.awaitSources(ctx); err != nil {
		return err
	}
	kind := l.query.Trigger.Kind
	for first := true; ; first = false {
		l.meter = newMeter(l.meter, len(l.feeds))
		if first || kind == ProcessingTime {
			if err := l.look(ctx); err != nil {
				return err
			}
		}
		ran, err := l.trigger(ctx)
		if err != nil {
			return err
		}
		if slices.Max(l.meter.read) > 0 {
			l.query.elders = nil
		}
		if first && !ran {
			l.query.report(l.progress(l.meter, l.at.done))
		}
		switch {
		case kind == Once, kind == AvailableNow && !ran:
			return nil
		case kind == ProcessingTime:
			if err := l.pause(ctx, ran); err != nil {
				return err
			}
		}
	}
}

// look asks each source how far it has got, which sets the goals of new waiters.
func (l *loop) look(ctx context.Context) error {
	waiters := l.query.waiting()
	l.newest = make([]Offset, len(l.feeds))
	for i, feed := range l.feeds {
		var err error
		if l.newest[i], err = feed.Newest(ctx); err != nil {
			return err
		}
	}
	for _, w := range waiters {
		if w.goals == nil {
			w.goals = l.newest
		}
	}
	return nil
}

// next returns where the next batch would end, if it may not pass until.
func (l *loop) next(ctx context.Context, until []Offset) (ends []Offset, hasRows bool, err error) {
	ends = make([]Offset, len(l.feeds))
	for i, feed := range l.feeds {
		if ends[i], err = feed.Next(ctx, l.at.done[i], until[i], l.query.Trigger.Kind != Once); err != nil {
			return nil, false, err
		}
	}
	return ends, !slices.Equal(ends, l.at.done), nil
}

// trigger runs the unfinished batch or a new one, if there is either.
func (l *loop) trigger(ctx context.Context) (ran bool, err error) {
	q, batch := l.query, l.at.unfinished
	if batch == nil {
		ends, hasRows, err := l.next(ctx, l.newest)
		if l.meter.lap("latestOffset"); !hasRows {
			return false, err
		}
		batch = &plannedBatch{TimestampMs: l.meter.began.UnixMilli(), Conf: map[string]string{}, ends: ends}
		q.setStatus(Status{"Writing offsets to log", true, true})
		if err := l.checkpoint.logOffsets(ctx, l.at.next, batch); err != nil {
			return false, err
		}
		l.meter.lap("walCommit")
	}
	q.setStatus(Status{"Processing new data", true, true})
	if err := l.execute(ctx, batch); err != nil {
		return false, err
	}
	// The sink has the batch, so a stop that comes now must not leave it to be run again.
	if err := l.checkpoint.logCommit(context.WithoutCancel(ctx), l.at.next); err != nil {
		return false, err
	}
	l.meter.lap("commitOffsets")
	q.report(l.progress(l.meter, batch.ends))
	l.at = position{next: l.at.next + 1, done: batch.ends}
	return true, nil
}

func (l *loop) execute(ctx context.Context, batch *plannedBatch) error {
	q := l.query
	tables := make([]*batchTable, len(l.feeds))
	for i, feed := range l.feeds {
		rows, err := feed.Read(ctx, l.at.done[i], batch.ends[i])
		if err != nil {
			return err
		}
		tables[i] = &batchTable{Input: q.inputs[i], rows: rows}
	}
	l.meter.lap("getBatch")
	analyzed, err := q.Planner.Analyze(ctx, time.UnixMilli(batch.TimestampMs))
	if err != nil {
		return err
	}
	root := plan.RewriteNodes(analyzed.Root, func(node plan.Node) plan.Node {
		at := slices.Index(q.inputs, inputOf(node))
		if at < 0 {
			return node
		}
		scan := *node.(*plan.Scan)
		scan.Table = tables[at]
		return &scan
	})
	q.update(func() { q.lastPlan = root })
	l.meter.lap("queryPlanning")
	if l.aggregate != nil {
		var state StateProgress
		if root, state, err = l.aggregate.advance(ctx, l.at.next, root, q.Planner); err != nil {
			return err
		}
		l.meter.state = append(l.meter.state, state)
	}
	l.meter.written, err = q.Sink.Add(ctx, l.at.next, func(sink table.Sink) error { return q.Planner.Write(ctx, root, sink) })
	l.meter.lap("addBatch")
	for i, t := range tables {
		l.meter.read[i] = t.read.Load()
	}
	return err
}

// pause answers waiters until the next trigger is due.
func (l *loop) pause(ctx context.Context, ran bool) error {
	q, timed := l.query, l.query.Trigger.Interval > 0
	_, behind, err := l.next(ctx, l.newest)
	if err != nil {
		return err
	}
	due, status := l.meter.began.Add(idleCheck), Status{Message: "Waiting for data to arrive"}
	switch paced, isPaced := q.Sink.(pacedSink); {
	case timed:
		due, status = q.Trigger.after(l.meter.began), Status{Message: "Waiting for next trigger", IsDataAvailable: behind}
	case behind:
		return l.answer(ctx, false)
	case ran && isPaced:
		due = l.meter.began.Add(paced.Pace())
	case ran:
		due = l.meter.began
	}
	q.setStatus(status)
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for {
		if timed && len(q.waiting()) > 0 {
			if err := l.look(ctx); err != nil {
				return err
			}
		}
		if err := l.answer(ctx, timed && time.Now().Before(due)); err != nil || !timed && len(q.waiting()) > 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			return nil
		case <-q.wake:
			if !timed && !ran {
				return nil
			}
		}
	}
}

// answer releases the waiters whose goals are reached, and while resting until a timed trigger, the impatient ones too.
func (l *loop) answer(ctx context.Context, resting bool) error {
	for _, w := range l.query.waiting() {
		if w.goals == nil {
			continue
		}
		_, behind, err := l.next(ctx, w.goals)
		if err != nil {
			return err
		}
		if !behind || resting && !w.patient {
			l.query.forget(w)
			w.answer <- !behind
		}
	}
	return nil
}
