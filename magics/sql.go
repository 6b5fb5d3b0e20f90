package magics

import (
	"context"
	"strings"

	"tarn/connect"
	"tarn/dataframe/arrowio"
	"tarn/dataframe/calendar"
	"tarn/dataframe/sql"
	"tarn/dataframe/table"
	"tarn/display"
	"tarn/kernel"
	"tarn/python"
)

// fetchedRows is one more than a table shows, which tells it that it is cut.
const fetchedRows = display.MaxRows + 1

// RunSQL runs a script's statements in order, and hands show the rows of each
// that has any columns. It runs none unless all of them parse.
func RunSQL(ctx context.Context, spark *connect.Client, script string, show func(*display.Table) error) error {
	settings, err := spark.Settings(ctx)
	if err != nil {
		return err
	}
	statements, err := sql.CheckScript(script, settings)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		// The blank lines make an error's position count from the top of the script.
		rows, err := spark.SQL(ctx, strings.Repeat("\n", statement.Line-1)+statement.Text, fetchedRows)
		if err != nil {
			return err
		}
		if len(rows.Fields) == 0 {
			continue
		}
		formatted, err := format(ctx, spark, rows)
		if err != nil {
			return err
		}
		if err := show(formatted); err != nil {
			return err
		}
	}
	return nil
}

// format asks for the time zone each time, since any statement may have set it.
func format(ctx context.Context, spark *connect.Client, rows *table.Memory) (*display.Table, error) {
	settings, err := spark.Settings(ctx)
	if err != nil {
		return nil, err
	}
	return display.NewTable(rows.Fields, rows.Batches, calendar.NewZone(settings.Zone)), nil
}

func (n *Notebook) showSQL(ctx context.Context, script string, frontend kernel.Frontend) error {
	return RunSQL(ctx, n.spark, script, func(rows *display.Table) error {
		bundle, err := rows.Bundle()
		if err == nil {
			frontend.Publish(kernel.Display(bundle, ""))
		}
		return err
	})
}

// tableServices give Python the bundles of tables. Python publishes them itself,
// so that %%capture and output widgets see them as they see any display.
func (n *Notebook) tableServices() map[string]python.Service {
	bundle := func(ctx context.Context, rows *table.Memory, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		formatted, err := format(ctx, n.spark, rows)
		if err != nil {
			return nil, err
		}
		return formatted.Bundle()
	}
	return map[string]python.Service{
		"display.plan": service(func(ctx context.Context, frame struct{ Relation []byte }) (any, error) {
			rows, err := n.spark.Collect(ctx, frame.Relation, fetchedRows)
			return bundle(ctx, rows, err)
		}),
		"display.arrow": service(func(ctx context.Context, frame struct{ Stream []byte }) (any, error) {
			schema, batches, err := arrowio.Decode(frame.Stream)
			return bundle(ctx, &table.Memory{Fields: schema, Batches: batches}, err)
		}),
		"sql": service(func(ctx context.Context, cell struct{ Script string }) (any, error) {
			bundles := []kernel.Bundle{}
			err := RunSQL(ctx, n.spark, cell.Script, func(rows *display.Table) error {
				shown, err := rows.Bundle()
				bundles = append(bundles, shown)
				return err
			})
			return bundles, err
		}),
	}
}
