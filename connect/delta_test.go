package connect

import (
	"errors"
	"io"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"

	"tarn/connect/deltapb"
	pb "tarn/connect/sparkpb"
)

func TestADeltaChangeRunsOnceAndOnlyWhenExecuted(t *testing.T) {
	f := start(t)
	f.expect(sqlOf("create table t using delta as select 0 n"), "")
	expr := func(text string) *pb.Expression {
		return &pb.Expression{ExprType: &pb.Expression_ExpressionString_{ExpressionString: &pb.Expression_ExpressionString{Expression: text}}}
	}
	extension := func(r *deltapb.DeltaRelation) *pb.Relation {
		return &pb.Relation{RelType: &pb.Relation_Extension{Extension: must(anypb.New(r))}}
	}
	name := &deltapb.DeltaTable{AccessType: &deltapb.DeltaTable_TableOrViewName{TableOrViewName: "t"}}
	increment := planOf(extension(&deltapb.DeltaRelation{RelationType: &deltapb.DeltaRelation_UpdateTable{UpdateTable: &deltapb.UpdateTable{
		Target:      extension(&deltapb.DeltaRelation{RelationType: &deltapb.DeltaRelation_Scan{Scan: &deltapb.Scan{Table: name}}}),
		Assignments: []*deltapb.Assignment{{Field: expr("n"), Value: expr("n + 1")}},
	}}}))

	analyzed := must(f.service.AnalyzePlan(f.ctx, &pb.AnalyzePlanRequest{SessionId: f.sessionID, Analyze: &pb.AnalyzePlanRequest_Schema_{
		Schema: &pb.AnalyzePlanRequest_Schema{Plan: increment},
	}}))
	if got := analyzed.GetSchema().Schema.GetStruct().Fields[0].Name; got != "num_affected_rows" {
		t.Errorf("the first column is %s", got)
	}
	f.expect(sqlOf("select n from t"), "0")

	for _, operation := range []string{"first", "first", "second"} {
		stream := must(f.service.ExecutePlan(f.ctx, &pb.ExecutePlanRequest{SessionId: f.sessionID, OperationId: &operation, Plan: increment}))
		if rows := must(stream.Recv()).GetArrowBatch().GetRowCount(); rows != 1 {
			t.Errorf("%s answered with %d rows", operation, rows)
		}
		if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
	f.expect(sqlOf("select n from t"), "2")
}
