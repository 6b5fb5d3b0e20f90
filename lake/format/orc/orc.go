// Package orc reads and writes ORC files. Go has no kept library for them, so
// pyarrow encodes and decodes them in a Python worker, which touches no file
// itself. What makes them Spark's files is here: its types, options and calendar.
//
// Start at Format.run, which is one job for a worker.
package orc

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"

	"fmt"
	"io"

	"tarn/dataframe/udf"
)

// Format is the ORC format.Format.
type Format struct {
	Python udf.Workers
}

// Name returns "orc".
func (Format) Name() string { return "orc" }

// taskType tells a worker that a task is a job. It is no kind of Spark UDF.
const taskType = -1

// job is what a worker is asked to do. tarn_kernel/orc.py is the other side.
type job struct {
	// Action is "describe", "read" or "write".
	Action string `json:"action"`
	// Size is that of the input: an ORC file, or for "write" an Arrow stream.
	Size    int64    `json:"size"`
	Stripe  int      `json:"stripe"`
	Columns []string `json:"columns"`
	// Options are the keywords of pyarrow's ORCWriter.
	Options map[string]any `json:"options"`
}

// Each output of a worker starts with one of these.
const (
	wantsRange = 'R' // An offset and a length in the input, of 8 bytes each.
	hasResult  = 'O'
	refuses    = 'E' // pyarrow's reason.
)

// refusal is pyarrow's own account of a file that it cannot take.
type refusal string

func (r refusal) Error() string { return string(r) }

// run does one job, and hands each result to emit.
func (f Format) run(ctx context.Context, j job, from io.ReaderAt, emit func([]byte) error) error {
	command, err := json.Marshal(j)
	if err != nil {
		return err
	}
	var offset, length uint64
	var refused error
	feed := func(send func([]byte) error) error {
		for {
			// A send returns once the worker has asked for input, and so has named its range.
			if err := send(nil); err != nil {
				return err
			}
			start := min(offset, uint64(j.Size))
			data := make([]byte, min(length, uint64(j.Size)-start))
			if n, err := from.ReadAt(data, int64(start)); n < len(data) {
				return err
			}
			if err := send(data); err != nil {
				return err
			}
		}
	}
	err = f.Python.Run(ctx, &udf.Task{Name: "pyarrow's ORC library", EvalType: taskType, Command: command}, feed, func(output []byte) error {
		switch kind, body := output[0], output[1:]; kind {
		case wantsRange:
			offset, length = binary.LittleEndian.Uint64(body), binary.LittleEndian.Uint64(body[8:])
		case refuses:
			refused = refusal(body)
		case hasResult:
			return emit(body)
		default:
			return fmt.Errorf("the ORC worker sent an output of the unknown kind %q", kind)
		}
		return nil
	})
	return cmp.Or(err, refused)
}
