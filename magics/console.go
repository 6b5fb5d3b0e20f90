package magics

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"tarn/kernel"
	"tarn/streaming"
)

const (
	// consoleBytes is how much of a query's latest output stays on show after its cell has ended.
	consoleBytes = 64 << 10
	// consoleInterval is the least time between two updates of that output.
	consoleInterval = 250 * time.Millisecond
)

// Outlet routes what the engine says on its own, notices and console sinks, to the right cell.
// The zero value is ready. It is apart from Notebook because the engine is made first.
type Outlet struct {
	mu sync.Mutex
	// cell is the front end of the cell now running, or else of the last one.
	cell     kernel.Frontend
	running  bool
	consoles []*console
}

// console is the batches and notices of one streaming query, which belong under the cell that started it.
//
// While that cell runs, the output is plain text. Later text would be dropped by
// nbconvert, which reads only messages addressed to the running cell, so the cell
// ends by leaving a display that messages from later cells can update.
type console struct {
	outlet *Outlet
	// display is empty until the starting cell has ended.
	display string
	tail    []byte
	trimmed bool
	// unseen says that tail has changed since it was last sent during a cell.
	unseen, scheduled, closed bool
}

// Notice shows one line under the cell now running.
func (o *Outlet) Notice(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cell != nil {
		o.cell.Stream(kernel.Stderr, line+"\n")
	}
}

// OpenOutput returns the output of a query that the running cell is starting.
func (o *Outlet) OpenOutput() streaming.Output {
	o.mu.Lock()
	defer o.mu.Unlock()
	c := &console{outlet: o}
	o.consoles = append(o.consoles, c)
	return c
}

func (o *Outlet) beginCell(frontend kernel.Frontend) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cell, o.running = frontend, true
}

func (o *Outlet) endCell() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.consoles {
		if c.display == "" && !c.closed {
			c.display = uuid.NewString()
			o.cell.Publish(kernel.Display(kernel.Bundle{"text/plain": ""}, c.display))
		}
		c.update()
	}
	o.consoles = slices.DeleteFunc(o.consoles, func(c *console) bool { return c.closed })
	o.running = false
}

func (c *console) Write(text []byte) (int, error) {
	c.show(kernel.Stdout, string(text))
	return len(text), nil
}

func (c *console) Notice(line string) { c.show(kernel.Stderr, line+"\n") }

func (c *console) show(stream, text string) {
	o := c.outlet
	o.mu.Lock()
	defer o.mu.Unlock()
	// A frame that the query read may say something after the query has ended.
	if c.display == "" || c.closed {
		if o.cell != nil {
			o.cell.Stream(stream, text)
		}
		return
	}
	c.tail, c.unseen = append(c.tail, text...), true
	if excess := len(c.tail) - consoleBytes; excess > 0 {
		c.tail, c.trimmed = c.tail[excess+bytes.IndexByte(c.tail[excess:], '\n')+1:], true
	}
	if !c.scheduled {
		c.scheduled = true
		time.AfterFunc(consoleInterval, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			c.scheduled = false
			c.update()
		})
	}
}

func (c *console) update() {
	if !c.unseen {
		return
	}
	text := string(c.tail)
	if c.trimmed {
		text = "(Earlier batches are no longer shown.)\n" + text
	}
	c.outlet.cell.Publish(kernel.UpdateDisplay(kernel.Bundle{"text/plain": text}, c.display))
	c.unseen = !c.outlet.running
}

func (c *console) Close() {
	c.outlet.mu.Lock()
	defer c.outlet.mu.Unlock()
	c.closed = true
}
