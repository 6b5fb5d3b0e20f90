package connect

import (
	pb "tarn/connect/sparkpb"
	"tarn/dataframe/syntax"
)

// mergeInto runs DataFrame.mergeInto.
func (t *translator) mergeInto(c *pb.MergeIntoTableCommand) error {
	clause := func(e *pb.Expression) syntax.MergeClause {
		action := e.GetMergeAction()
		if action.GetActionType() == pb.MergeAction_ACTION_TYPE_INVALID {
			t.fail(unsupported(e, "expr_type"))
			return syntax.MergeClause{}
		}
		return syntax.MergeClause{
			Condition: t.optional(action.Condition),
			Delete:    action.ActionType == pb.MergeAction_ACTION_TYPE_DELETE,
			Star:      action.ActionType == pb.MergeAction_ACTION_TYPE_INSERT_STAR || action.ActionType == pb.MergeAction_ACTION_TYPE_UPDATE_STAR,
			Set: each(action.Assignments, func(a *pb.MergeAction_Assignment) syntax.Assignment {
				return syntax.Assignment{Column: t.expr(a.Key), Value: t.expr(a.Value)}
			}),
		}
	}
	merge := &syntax.Merge{
		Target: &syntax.Table{Name: t.name(c.TargetTableName)}, Source: t.relation(c.SourceTablePlan), Condition: t.expr(c.MergeCondition),
		Matched: each(c.MatchActions, clause), NotMatched: each(c.NotMatchedActions, clause), NotMatchedBySource: each(c.NotMatchedBySourceActions, clause),
		SchemaEvolution: c.WithSchemaEvolution,
	}
	if t.err != nil {
		return t.err
	}
	_, err := t.action.Run(t.ctx, merge)
	return err
}
