package streaming

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
)

// checkPlan refuses a plan whose answer is not the sum of its answers on each
// micro-batch. It returns the plan's inputs in Spark's order, each once.
func checkPlan(root plan.Node, mode OutputMode) (inputs []*Input, err error) {
	if !IsStreaming(root) {
		return nil, fault.Analysis.New("WRITE_STREAM_NOT_ALLOWED", "This DataFrame reads no stream. Use write, or start from readStream.")
	}
	plan.AnyNode(root, func(node plan.Node) bool {
		if input := inputOf(node); input != nil && !slices.Contains(inputs, input) {
			inputs = append(inputs, input)
		}
		if IsStreaming(node) {
			err = checkStep(node)
		}
		return err != nil
	})
	if err == nil && mode == Complete {
		err = fault.Analysis.New("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION", "The output mode complete needs an aggregation of the stream. Use append.")
	}
	return inputs, err
}

func checkStep(node plan.Node) error {
	switch n := node.(type) {
	case *plan.Scan, *plan.Project, *plan.Filter, *plan.Generate, *plan.Expand, *plan.Sample,
		*plan.Repartition, *plan.Observe, *plan.Watermark, *plan.Transform:
		return nil
	case *plan.Union:
		if slices.ContainsFunc(n.Branches, func(branch plan.Node) bool { return !IsStreaming(branch) }) {
			return notOnStreams("A union of a stream with a batch DataFrame")
		}
		return nil
	case *plan.Join:
		return checkJoin(n)
	case *plan.Sort:
		return notOnStreams("Sorting")
	case *plan.Window:
		return fault.Analysis.New("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING", "A window function needs all of its rows, so it cannot run on a stream.")
	case *plan.Aggregate:
		return fault.NotSupported("aggregation of a stream")
	case *plan.Deduplicate:
		return fault.NotSupported("dropDuplicates or distinct on a stream")
	case *plan.Limit:
		return fault.NotSupported("limit or offset on a stream")
	default:
		return notOnStreams("A recursive query")
	}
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
