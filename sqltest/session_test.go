package sqltest

import (
	"context"
	"testing"

	"tarn/dataframe/sql"
	"tarn/session"
	"tarn/session/sessiontest"
)

// start returns a function that answers statements in a new session, in an empty database of a new lake.
func start(t *testing.T, m mode) func(statement string) []string {
	s := sessiontest.NewEngine(t).NewSession()
	for _, statement := range []string{
		"set spark.sql.ansi.enabled=" + m.ansi, "set spark.sql.session.timeZone=" + m.zone, "create database sqltest", "use sqltest",
	} {
		if _, err := answer(t.Context(), s, statement); err != nil {
			t.Fatal(err)
		}
	}
	return func(statement string) []string {
		lines, err := answer(t.Context(), s, statement)
		if err != nil {
			return renderError(err)
		}
		return lines
	}
}

func answer(ctx context.Context, s *session.Session, statement string) ([]string, error) {
	action := s.Begin()
	query, err := action.SQL(ctx, statement, sql.Params{}, nil)
	if err != nil {
		return nil, err
	}
	rows, err := action.Rows(ctx, query)
	if err != nil {
		return nil, err
	}
	return renderResult(rows.Fields, rows.Batches, action.Settings), nil
}
