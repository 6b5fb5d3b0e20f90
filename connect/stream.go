package connect

import (
	pb "tarn/connect/sparkpb"
	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/session"
)

// readStream returns the query of readStream.load.
func (t *translator) readStream(session.Source) syntax.Query {
	t.fail(fault.NotSupported("streaming reads"))
	return nil
}

// isStreaming reports whether a query reads a stream.
func isStreaming(*plan.Query) bool { return false }

// streamCommand runs the commands on streaming queries, and refuses any other.
func (t *translator) streamCommand(c *pb.Command) (*pb.ExecutePlanResponse, error) {
	return nil, unsupported(c, "command_type")
}
