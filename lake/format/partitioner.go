package format

import (
	"context"
	"path"

	"tarn/dataframe/calendar"
	"tarn/dataframe/keytable"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

// An open file holds a descriptor and up to a row group of memory. So the first
// few partitions are written as their rows come, and the rows of the others
// wait, in memory and then on disk, to be written one partition at a time. Each
// partition thus gets one file from each part, however the rows are ordered.
const (
	directPartitions = 4
	maxWaitingBytes  = 32 << 20
)

// partitioner is a table.Part that sends each row to its partition's folder.
type partitioner struct {
	ctx    context.Context
	sink   *Sink
	number int
	zone   *calendar.Zone
	mem    vector.Arena

	keys *keytable.Table
	// Several keys may share a folder: NULL and the empty string do.
	byKey    []*partition
	byFolder map[string]*partition
	all      []*partition
	touched  []*partition

	waitingBytes int
	spill        spillFile
}

type partition struct {
	series
	direct bool
	// rows are its rows in the batch at hand.
	rows    []int32
	waiting *vector.Batch
	spilled []extent
}

func newPartitioner(ctx context.Context, sink *Sink, number int) *partitioner {
	return &partitioner{
		ctx: ctx, sink: sink, number: number, zone: calendar.NewZone(sink.target.Settings.Zone),
		keys: keytable.New(sink.target.Schema.Select(sink.partitions).Types()), byFolder: map[string]*partition{},
	}
}

func selectColumns(batch *vector.Batch, positions []int) *vector.Batch {
	out := &vector.Batch{Columns: make([]*vector.Vector, len(positions)), Len: batch.Len}
	for i, position := range positions {
		out.Columns[i] = batch.Columns[position]
	}
	return out
}

func (p *partitioner) Write(batch *vector.Batch) error {
	keys, stored := selectColumns(batch, p.sink.partitions), selectColumns(batch, p.sink.stored)
	ids, fresh := p.keys.Insert(keys.Columns, keys.Len)
	for _, row := range fresh {
		p.byKey = append(p.byKey, p.partitionAt(keys, int(row)))
	}
	p.touched = p.touched[:0]
	for row, id := range ids {
		target := p.byKey[id]
		if len(target.rows) == 0 {
			p.touched = append(p.touched, target)
		}
		target.rows = append(target.rows, int32(row))
	}
	for _, target := range p.touched {
		p.mem.Reset()
		own := stored
		if len(p.touched) > 1 {
			own = stored.Take(&p.mem, target.rows)
		}
		if target.rows = target.rows[:0]; !target.direct {
			p.hold(target, own)
		} else if err := target.Write(own); err != nil {
			return err
		}
	}
	if p.waitingBytes > maxWaitingBytes {
		return p.spillWaiting()
	}
	return nil
}

func (p *partitioner) partitionAt(keys *vector.Batch, row int) *partition {
	files := series{ctx: p.ctx, sink: p.sink, part: p.number}
	for i, v := range keys.Columns {
		files.folder = path.Join(files.folder, PartitionFolder(p.sink.target.Schema[p.sink.partitions[i]].Name, v, row, p.zone))
		value := v.Row(row)
		if isNullPartition(value, 0) {
			value.SetNull(0)
		}
		files.partition = append(files.partition, value)
	}
	target := p.byFolder[files.folder]
	if target == nil {
		target = &partition{series: files, direct: len(p.all) < directPartitions}
		p.byFolder[files.folder], p.all = target, append(p.all, target)
	}
	return target
}

func (p *partitioner) hold(target *partition, batch *vector.Batch) {
	if target.waiting == nil {
		target.waiting = vector.NewBatch(p.sink.target.Schema.Select(p.sink.stored))
	}
	before := target.waiting.Size()
	target.waiting.Append(batch)
	p.waitingBytes += target.waiting.Size() - before
}

func (p *partitioner) spillWaiting() error {
	for _, target := range p.all {
		if target.waiting == nil {
			continue
		}
		at, err := p.spill.write(target.waiting)
		if err != nil {
			return err
		}
		target.spilled, target.waiting, target.rows = append(target.spilled, at), nil, nil
	}
	p.waitingBytes = 0
	return nil
}

func (p *partitioner) Close() error {
	defer p.Abort()
	for _, target := range p.all {
		if err := p.finish(target); err != nil {
			return err
		}
	}
	return nil
}

func (p *partitioner) finish(target *partition) error {
	for _, at := range target.spilled {
		batch, err := p.spill.read(at, p.sink.target.Schema.Select(p.sink.stored))
		if err == nil {
			err = p.release(target, batch)
		}
		if err != nil {
			return err
		}
	}
	if target.waiting != nil {
		if err := p.release(target, target.waiting); err != nil {
			return err
		}
		target.waiting = nil
	}
	return target.Close()
}

// release writes rows that waited, in batches of the usual size.
func (p *partitioner) release(target *partition, rows *vector.Batch) error {
	return table.SplitOf(rows)(p.ctx, target.Write)
}

func (p *partitioner) Abort() {
	for _, target := range p.all {
		target.Abort()
	}
	p.spill.remove()
}
