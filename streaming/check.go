package streaming

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
)

// checkPlan refuses a plan that micro-batches would not answer rightly. It returns the plan's inputs in Spark's order, each once.
func checkPlan(root plan.Node, mode OutputMode) (inputs []*Input, err error) {
	if !IsStreaming(root) {
		return nil, fault.Analysis.New("WRITE_STREAM_NOT_ALLOWED", "This DataFrame reads no stream. Use write, or start from readStream.")
	}
	plan.AnyNode(root, func(node plan.Node) bool {
		if input := inputOf(node); input != nil && !slices.Contains(inputs, input) {
			inputs = append(inputs, input)
		}
		if hasStreamingSubquery(node) {
			err = notOnStreams("A subquery that reads a stream")
		} else if IsStreaming(node) && numbersRows(node) {
			err = fault.Analysis.New("", "monotonically_increasing_id() is not supported on a streaming DataFrame, because each batch would repeat its numbers. Use uuid().")
		} else if IsStreaming(node) {
			err = checkStep(node, mode)
		}
		return err != nil
	})
	if err == nil && mode == Complete && streamingAggregate(root) == nil {
		err = fault.Analysis.New("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION", "The output mode complete needs an aggregation of the stream. Use append.")
	}
	return inputs, err
}

func numbersRows(node plan.Node) bool {
	return anyExpr(node, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return ok && call.Func.Name == "monotonically_increasing_id"
	})
}

const deduplication = "dropDuplicates or distinct on a stream"

func checkStep(node plan.Node, mode OutputMode) error {
	// Above a complete aggregation, each batch has all of the rows.
	wholeResult := mode == Complete && streamingAggregate(node) != nil
	switch n := node.(type) {
	case *plan.Scan, *plan.Project, *plan.Filter, *plan.Generate, *plan.Expand, *plan.Sample,
		*plan.Repartition, *plan.Observe, *plan.Watermark, *plan.Transform:
		return nil
	case *plan.Union:
		if streamingAggregate(n) != nil {
			return fault.NotSupported("a union with an aggregation of a stream")
		}
		if slices.ContainsFunc(n.Branches, func(branch plan.Node) bool { return !IsStreaming(branch) }) {
			return notOnStreams("A union of a stream with a batch DataFrame")
		}
		return nil
	case *plan.Join:
		return checkJoin(n)
	case *plan.Sort:
		if wholeResult {
			return nil
		}
		return notOnStreams("Sorting, except after an aggregation in complete mode,")
	case *plan.Window:
		return fault.Analysis.New("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING", "A window function needs all of its rows, so it cannot run on a stream.")
	case *plan.Aggregate:
		return checkAggregate(n, mode)
	case *plan.Deduplicate:
		return fault.NotSupported(deduplication)
	case *plan.Limit:
		if wholeResult {
			return nil
		}
		return fault.NotSupported("limit or offset on a stream, except after an aggregation in complete mode")
	default:
		return notOnStreams("A recursive query")
	}
}

func checkAggregate(node *plan.Aggregate, mode OutputMode) error {
	watermarked := plan.AnyNode(node, func(n plan.Node) bool { _, ok := n.(*plan.Watermark); return ok })
	switch {
	case streamingAggregate(node.Input) != nil:
		return fault.NotSupported("more than one aggregation of a stream")
	case slices.ContainsFunc(node.Calls, func(call plan.AggregateCall) bool { return call.Distinct }):
		return fault.Analysis.New("", "Distinct aggregations are not supported on a streaming DataFrame. Use approx_count_distinct.")
	case watermarked && mode != Complete: // Complete mode drops nothing, whatever the watermark.
		return fault.NotSupported("aggregation of a stream with a watermark, except in complete mode")
	case mode != Complete && len(node.Calls) == 0:
		return fault.NotSupported(deduplication)
	case mode == Append:
		return fault.Analysis.New("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION",
			"The output mode append cannot take an aggregation of a stream with no watermark, whose rows never stop changing. Use complete or update.")
	}
	return nil
}

// checkJoin allows the joins in which each row of the stream is decided by the static side alone.
func checkJoin(join *plan.Join) error {
	switch left, right := IsStreaming(join.Left), IsStreaming(join.Right); {
	case left && right:
		return fault.NotSupported("joins between two streams")
	case join.Kind == plan.Inner, left && join.Kind != plan.Right && join.Kind != plan.Full, right && join.Kind == plan.Right:
		return nil
	}
	return notOnStreams("An outer, semi or anti join that keeps the rows of the static side")
}

func notOnStreams(what string) error {
	return fault.Analysis.New("", "%s is not supported on a streaming DataFrame, because rows still to come would change its answer.", what)
}
