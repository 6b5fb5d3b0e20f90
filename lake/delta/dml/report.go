package dml

import (
	"encoding/json"
	"strings"

	"tarn/dataframe/analyze"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/delta"
)

// rows counts the rows that clauses start to end gave a fate.
func (j *job) rows(f fate, start, end int) (rows int64) {
	for n, given := range j.fates()[1:][start:end] {
		if given == f {
			rows += j.verdicts.counts[start+n]
		}
	}
	return rows
}

func (j *job) total(f fate) int64 { return j.rows(f, 0, len(j.clauses)) }

// ResultSchema returns the columns that a MERGE answers with, or else an UPDATE or a DELETE.
func ResultSchema(merge bool) (schema types.Schema) {
	for _, name := range []string{"affected", "updated", "deleted", "inserted"} {
		if merge || schema == nil {
			schema = append(schema, types.Field{Name: "num_" + name + "_rows", Type: types.Long, Nullable: true})
		}
	}
	return schema
}

// result returns the row that the statement answers with.
func (j *job) result() *table.Memory {
	counts := []int64{j.total(updated) + j.total(deleted) + j.total(inserted), j.total(updated), j.total(deleted), j.total(inserted)}
	result := &table.Memory{Label: "command result", Fields: ResultSchema(j.Source != nil), Batches: []*vector.Batch{{Len: 1}}}
	for i := range result.Fields {
		result.Batches[0].Columns = append(result.Batches[0].Columns, vector.Of(types.Long, counts[i]))
	}
	return result
}

func jsonList[T any](items ...T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(append([]T{}, items...)) // Text always encodes.
	return strings.TrimSpace(text.String())
}

func (j *job) withTimes(metrics map[string]int64) map[string]int64 {
	metrics["executionTimeMs"] = j.ended.Sub(j.began).Milliseconds()
	metrics["scanTimeMs"], metrics["rewriteTimeMs"] = j.found.Sub(j.began).Milliseconds(), j.ended.Sub(j.found).Milliseconds()
	return metrics
}

func (j *job) describeSingle() {
	operation, count, predicate := "UPDATE", "numUpdatedRows", "[]"
	if j.clauses[0].Values == nil {
		operation, count, predicate = "DELETE", "numDeletedRows", jsonList("true")
	}
	if j.clauses[0].Condition != nil {
		predicate = jsonList(j.clauses[0].ConditionText)
	}
	j.edit.Describe(operation, map[string]string{"predicate": predicate}, func(t delta.Tally) map[string]int64 {
		return j.withTimes(map[string]int64{
			count: j.verdicts.counts[0], "numCopiedRows": t.AddedRows - j.total(updated), "numAddedChangeFiles": t.ChangeFiles,
			"numAddedFiles": t.AddedFiles, "numAddedBytes": t.AddedBytes, "numRemovedFiles": t.RemovedFiles, "numRemovedBytes": t.RemovedBytes,
			"numDeletionVectorsAdded": 0, "numDeletionVectorsUpdated": 0, "numDeletionVectorsRemoved": t.RemovedVectors,
		})
	})
}

func (j *job) describeMerge() {
	type described struct {
		Predicate string `json:"predicate,omitempty"`
		Action    string `json:"actionType"`
	}
	list := func(clauses []analyze.Clause, action string) string {
		var all []described
		for _, clause := range clauses {
			if all = append(all, described{clause.ConditionText, action}); clause.Values == nil {
				all[len(all)-1].Action = "delete"
			}
		}
		return jsonList(all...)
	}
	parameters := map[string]string{
		"predicate": jsonList(j.OnText), "matchedPredicates": list(j.Matched, "update"),
		"notMatchedPredicates": list(j.Inserts, "insert"), "notMatchedBySourcePredicates": list(j.Unmatched, "update"),
	}
	j.edit.Describe("MERGE", parameters, func(t delta.Tally) map[string]int64 {
		matched, all := len(j.Matched), len(j.clauses)
		return j.withTimes(map[string]int64{
			"numSourceRows": j.sourceRows, "numOutputRows": t.AddedRows, "numTargetRowsCopied": t.AddedRows - j.total(updated) - j.total(inserted),
			"numTargetRowsInserted": j.total(inserted), "numTargetRowsUpdated": j.total(updated), "numTargetRowsDeleted": j.total(deleted),
			"numTargetRowsMatchedUpdated": j.rows(updated, 0, matched), "numTargetRowsNotMatchedBySourceUpdated": j.rows(updated, matched, all),
			"numTargetRowsMatchedDeleted": j.rows(deleted, 0, matched), "numTargetRowsNotMatchedBySourceDeleted": j.rows(deleted, matched, all),
			"numTargetFilesAdded": t.AddedFiles, "numTargetBytesAdded": t.AddedBytes, "numTargetChangeFilesAdded": t.ChangeFiles,
			"numTargetFilesRemoved": t.RemovedFiles, "numTargetBytesRemoved": t.RemovedBytes, "materializeSourceTimeMs": 0,
			"numTargetDeletionVectorsAdded": 0, "numTargetDeletionVectorsUpdated": 0, "numTargetDeletionVectorsRemoved": t.RemovedVectors,
		})
	})
}

func (j *job) describeReplace(target delta.Target) {
	parameters := map[string]string{
		"partitionBy": jsonList(target.PartitionBy...), "predicate": target.Options.String("replaceWhere", j.clauses[0].ConditionText),
	}
	j.edit.Describe("WRITE", parameters, func(t delta.Tally) map[string]int64 {
		return map[string]int64{
			"numFiles": t.AddedFiles, "numOutputRows": t.AddedRows, "numOutputBytes": t.AddedBytes, "numAddedChangeFiles": t.ChangeFiles,
			"numRemovedFiles": t.RemovedFiles, "numRemovedBytes": t.RemovedBytes, "numDeletedRows": j.total(deleted), "numCopiedRows": j.spared,
		}
	})
}
