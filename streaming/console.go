package streaming

import (
	"context"
	"fmt"
	"strings"

	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

// Console is the sink that prints the start of each batch.
type Console struct {
	// Rows is how many rows Show needs.
	Rows int
	// Show draws rows as DataFrame.show does.
	Show func(ctx context.Context, rows *table.Memory) (string, error)
	// Print shows text under the cell that started the query.
	Print func(text string)

	schema types.Schema
}

// Description names the sink in progress reports.
func (c *Console) Description() string { return "ConsoleSink" }

// Start accepts any output.
func (c *Console) Start(_ context.Context, run Run) error {
	c.schema = run.Schema
	return nil
}

// Add prints a batch.
func (c *Console) Add(ctx context.Context, batch int64, write func(table.Sink) error) (int64, error) {
	batches, rows, err := gather(write, c.Rows)
	if err != nil {
		return 0, err
	}
	text, err := c.Show(ctx, &table.Memory{Label: "console", Fields: c.schema, Batches: batches})
	if err != nil {
		return 0, err
	}
	rule := strings.Repeat("-", 43)
	c.Print(fmt.Sprintf("%s\nBatch: %d\n%s\n%s\n", rule, batch, rule, text))
	return rows, nil
}
