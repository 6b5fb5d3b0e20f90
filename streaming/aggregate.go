package streaming

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tarn/dataframe/function"
	"tarn/dataframe/keytable"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// runningAggregate is an aggregation over all batches so far. The engine
// aggregates each batch by itself, on every core, into partial rows: the keys,
// and a struct of state for each call. Those rows are merged in here, and are
// also what the state log keeps.
type runningAggregate struct {
	log  *stateLog
	mode OutputMode

	ids          *keytable.Table
	keys         *vector.Batch
	accumulators []function.Accumulator
	// touched lists the groups that the batch changed, each once, and isTouched marks them.
	touched   []int32
	isTouched []bool
	mem       vector.Arena
}

// streamingAggregate returns the aggregation of a stream in a plan, or nil.
func streamingAggregate(root plan.Node) (found *plan.Aggregate) {
	plan.AnyNode(root, func(node plan.Node) bool {
		if aggregate, ok := node.(*plan.Aggregate); ok && IsStreaming(node) {
			found = aggregate
		}
		return found != nil
	})
	return found
}

func schemaOf(columns []*plan.Column) types.Schema {
	schema := make(types.Schema, len(columns))
	for i, column := range columns {
		schema[i] = types.Field{Name: column.Name, Type: column.DataType, Nullable: true}
	}
	return schema
}

// openAggregate restores the state as it was before batch next.
func openAggregate(ctx context.Context, node *plan.Aggregate, mode OutputMode, log *stateLog, next int64) (*runningAggregate, error) {
	keys := schemaOf(plan.Columns(node.Keys))
	a := &runningAggregate{log: log, mode: mode, ids: keytable.New(keys.Types()), keys: vector.NewBatch(keys)}
	var calls []string
	for _, call := range node.Calls {
		a.accumulators = append(a.accumulators, call.Func.NewAccumulator())
		calls = append(calls, fmt.Sprintf("%s%v", call.Func.Name, call.Func.StateTypes))
	}
	log.schema = schemaOf(partial(node).Output())
	log.shape = fmt.Sprintf("%s by %v", strings.Join(calls, ", "), keys.Types())
	if len(keys) == 0 {
		a.grow(1)
	}
	return a, log.restore(ctx, next, a.merge)
}

// partial returns the aggregation that gives each call's state in place of its result.
func partial(node *plan.Aggregate) *plan.Aggregate {
	out := &plan.Aggregate{Input: node.Input, Keys: node.Keys}
	for _, call := range node.Calls {
		whole, stateOf := call.Func, *call.Func
		stateOf.Name, stateOf.Type = "partial_"+whole.Name, types.Struct()
		for i, t := range whole.StateTypes {
			stateOf.Type.Fields = append(stateOf.Type.Fields, types.Field{Name: fmt.Sprint(i), Type: t.AsNullable(), Nullable: true})
		}
		stateOf.NewAccumulator = func() function.Accumulator { return exporter{whole.NewAccumulator(), stateOf.Type} }
		call.Func, call.Column = &stateOf, &plan.Column{Name: stateOf.Name, DataType: stateOf.Type}
		out.Calls = append(out.Calls, call)
	}
	return out
}

// exporter is an accumulator whose result is its state.
type exporter struct {
	function.Accumulator
	state *types.Type
}

func (e exporter) Result(mem *vector.Arena, groups []int32) (*vector.Vector, error) {
	return &vector.Vector{Type: e.state, Len: len(groups), Children: e.Export(mem, groups)}, nil
}

func (a *runningAggregate) grow(groups int) {
	a.keys.Len = groups
	a.isTouched = append(a.isTouched, make([]bool, groups-len(a.isTouched))...)
	for _, accumulator := range a.accumulators {
		accumulator.Resize(groups)
	}
}

// merge adds partial rows to the state.
func (a *runningAggregate) merge(b *vector.Batch) error {
	a.mem.Reset()
	keys, states := b.Columns[:len(a.keys.Columns)], b.Columns[len(a.keys.Columns):]
	var groups, fresh []int32
	if len(keys) == 0 {
		groups = make([]int32, b.Len)
	} else {
		groups, fresh = a.ids.Insert(keys, b.Len)
		for i, column := range a.keys.Columns {
			column.AppendRows(keys[i], fresh)
		}
		a.grow(a.ids.Len())
	}
	for i, accumulator := range a.accumulators {
		if err := accumulator.Merge(groups, a.mem.Flat(states[i]).Children); err != nil {
			return err
		}
	}
	for _, group := range groups {
		if !a.isTouched[group] {
			a.isTouched[group], a.touched = true, append(a.touched, group)
		}
	}
	return nil
}

// advance takes in one batch, makes the new state durable, and returns the plan
// with the aggregation's output rows in its place.
func (a *runningAggregate) advance(ctx context.Context, batch int64, root plan.Node, planner Planner) (plan.Node, StateProgress, error) {
	node, began := streamingAggregate(root), time.Now()
	progress := StateProgress{OperatorName: "stateStoreSave", NumShufflePartitions: 1, NumStateStoreInstances: 1}
	for _, group := range a.touched {
		a.isTouched[group] = false
	}
	a.touched = a.touched[:0]
	changes, _, err := gather(func(sink table.Sink) error { return planner.Write(ctx, partial(node), sink) }, math.MaxInt)
	if err != nil {
		return nil, progress, err
	}
	for _, b := range changes {
		if err := a.merge(b); err != nil {
			return nil, progress, err
		}
	}
	merged := time.Now()
	if err := a.log.save(ctx, batch, changes, a.keys.Len, a.export); err != nil {
		return nil, progress, err
	}
	progress.AllUpdatesTimeMs, progress.CommitTimeMs = merged.Sub(began).Milliseconds(), time.Since(merged).Milliseconds()
	progress.NumRowsTotal, progress.NumRowsUpdated, progress.MemoryUsedBytes = a.keys.Len, len(a.touched), a.size()

	groups := a.touched
	if a.mode == Complete {
		groups = a.allGroups()
	}
	output := &table.Memory{Label: "running aggregate", Fields: schemaOf(node.Output())}
	if output.Batches, err = a.rows(groups, func(i int) function.Accumulator { return a.accumulators[i] }); err != nil {
		return nil, progress, err
	}
	scan := &plan.Scan{Table: output, Columns: node.Output()}
	for i := range scan.Columns {
		scan.Fields = append(scan.Fields, i)
	}
	return plan.RewriteNodes(root, func(n plan.Node) plan.Node {
		if n == plan.Node(node) {
			return scan
		}
		return n
	}), progress, nil
}

func (a *runningAggregate) allGroups() []int32 {
	groups := make([]int32, a.keys.Len)
	for i := range groups {
		groups[i] = int32(i)
	}
	return groups
}

// export returns the whole state as partial rows.
func (a *runningAggregate) export() ([]*vector.Batch, error) {
	return a.rows(a.allGroups(), func(i int) function.Accumulator {
		return exporter{a.accumulators[i], a.log.schema[len(a.keys.Columns)+i].Type}
	})
}

// rows returns the keys of some groups, and each call's Result.
func (a *runningAggregate) rows(groups []int32, call func(i int) function.Accumulator) (batches []*vector.Batch, err error) {
	for chunk := range slices.Chunk(groups, vector.BatchSize) {
		a.mem.Reset()
		b := a.keys.Take(&a.mem, chunk)
		for i := range a.accumulators {
			values, err := call(i).Result(&a.mem, chunk)
			if err != nil {
				return nil, err
			}
			b.Columns = append(b.Columns, values)
		}
		batches = append(batches, b.Clone())
	}
	return batches, nil
}

func (a *runningAggregate) size() int {
	size := a.ids.Size() + a.keys.Size()
	for _, accumulator := range a.accumulators {
		size += accumulator.Size()
	}
	return size
}
