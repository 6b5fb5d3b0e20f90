package delta

import (
	"context"
	"slices"
	"strings"
	"sync"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

// Edit is a commit in the making that reads a table's files, takes some out, and
// puts rows in. It knows files by their number in the snapshot that it began
// from. It ends in Finish.
type Edit struct {
	// Repeated says that the table already has this txnAppId and txnVersion, so the edit must not be made.
	Repeated bool

	write  *write
	reader *Reader
	files  []*File
	// changes are the sinks of the change data feed.
	changes []*format.Sink

	mu sync.Mutex
	// pruners describe the rows that were read, and read has the files that held them.
	pruners []table.Pruner
	read    map[fileKey]bool
	removed []*File
	metrics func(Tally) map[string]int64
}

// Tally counts the files of a commit.
type Tally struct {
	AddedFiles, AddedBytes, AddedRows, RemovedFiles, RemovedBytes, RemovedVectors, ChangeFiles int64
}

// Edit begins to change the newest version of a table. The columns of
// target.Schema, if any, are checked against the table as an append's are.
func (t *Table) Edit(ctx context.Context, target Target) (*Edit, error) {
	if t.pinned {
		return nil, fault.Analysis.New("DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS", "An earlier version of the Delta table at %s cannot be changed.", t.opened.log.folder)
	}
	if t.BeforeScan != nil {
		if err := t.BeforeScan(ctx); err != nil {
			return nil, err
		}
	}
	log, mode := t.opened.log, target.Mode
	snapshot, err := log.Latest(ctx)
	if err != nil {
		return nil, err
	}
	target.Mode = format.Append
	e := &Edit{read: map[fileKey]bool{}}
	if e.write, err = log.begin(ctx, &target, true); err != nil {
		return nil, err
	}
	if target.Mode, e.Repeated = mode, e.write == nil; e.Repeated {
		e.write = &write{log: log, target: &target, read: snapshot, definition: snapshot.definition}
	} else if e.write.read == nil {
		return nil, log.notATable(ctx)
	}
	if e.files, err = e.write.read.Files(ctx); err != nil {
		return nil, err
	}
	e.write.edit = e
	e.reader, err = e.write.read.NewReader(nil, target.Settings)
	return e, err
}

// Place says where a row lies: the file's number, and the row's index in it.
type Place int64

const rowBits = 36

// File returns the number of the row's file.
func (p Place) File() int { return int(p >> rowBits) }

// Name describes the table in plans.
func (e *Edit) Name() string { return "delta " + e.write.log.folder.String() }

// Schema returns the table's columns as the edit found them, then _metadata, and last each row's Place.
func (e *Edit) Schema() types.Schema {
	return append(slices.Clip(e.reader.schema), types.Field{Name: "$place", Type: types.Long})
}

// HiddenColumns counts _metadata and the Place.
func (e *Edit) HiddenColumns() int { return 2 }

// EstimateRows guesses the rows of the table.
func (e *Edit) EstimateRows(context.Context) float64 { return EstimateRows(e.files) }

// Generated returns the expression of each generated column.
func (e *Edit) Generated() (map[string]syntax.Expr, error) {
	return e.write.layout.generated(e.write.target.Settings)
}

// Scan reads the files that may hold a wanted row, except those that were removed.
// The commit will fail if another writer changes what such a scan gives.
func (e *Edit) Scan(ctx context.Context, request table.Request) ([]table.Split, error) {
	numbers, err := e.DependOn(request.Pruner)
	if err != nil {
		return nil, err
	}
	return e.ScanFiles(ctx, slices.DeleteFunc(numbers, func(n int) bool { return e.write.removing[e.files[n].key()] }), request)
}

// Choose returns the files that a pruner keeps, or all if it is nil.
func (e *Edit) Choose(pruner table.Pruner) ([]int, error) { return e.choose(e.files, pruner) }

func (e *Edit) choose(files []*File, pruner table.Pruner) (numbers []int, err error) {
	positions, values, err := e.reader.partitionValues(files, e.write.read.metadata.PartitionColumns)
	if err != nil {
		return nil, err
	}
	keep := e.reader.prune(files, positions, values, pruner)
	for n := range files {
		if keep == nil || keep[n] {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}

// DependOn is Choose, and counts as reading the rows that the pruner describes.
func (e *Edit) DependOn(pruner table.Pruner) ([]int, error) {
	numbers, err := e.Choose(pruner)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pruners = append(e.pruners, pruner)
	for _, n := range numbers {
		e.read[e.files[n].key()] = true
	}
	return numbers, err
}

// ScanFiles reads some files, in the order given.
func (e *Edit) ScanFiles(ctx context.Context, numbers []int, request table.Request) ([]table.Split, error) {
	files, byPath := make([]*File, len(numbers)), make(map[string]Place, len(numbers))
	for i, n := range numbers {
		at, err := locate(e.write.log.folder, e.files[n].Path)
		if err != nil {
			return nil, err
		}
		files[i], byPath[format.EscapeURI(at.String())] = e.files[n], Place(n)<<rowBits
	}
	// A Place is made from _metadata.
	place := slices.Index(request.Columns, len(e.reader.schema))
	if place < 0 {
		return e.reader.ScanFiles(ctx, files, request)
	}
	request.Columns = slices.Clone(request.Columns)
	request.Columns[place]--
	splits, err := e.reader.ScanFiles(ctx, files, request)
	for i, split := range splits {
		splits[i] = func(ctx context.Context, emit table.Emit) error {
			var mem vector.Arena
			var out vector.Batch
			return split(ctx, func(b *vector.Batch) error {
				mem.Reset()
				out.Len, out.Columns = b.Len, append(out.Columns[:0], b.Columns...)
				about, places := b.Columns[place].Children, mem.New(types.Long, b.Len)
				first, values := byPath[about[0].Str(0)], vector.Values[Place](places)
				for row, index := range vector.Values[Place](about[len(about)-1]) {
					values[row] = first + index
				}
				out.Columns[place] = places
				return emit(&out)
			})
		}
	}
	return splits, err
}

// Rows returns how many rows of a file count, or -1 if the log does not say.
func (e *Edit) Rows(number int) int64 {
	file := e.files[number]
	rows := file.statistics().NumRecords
	switch {
	case rows == nil:
		return -1
	case file.DeletionVector != nil:
		return *rows - file.DeletionVector.Cardinality
	}
	return *rows
}

// CheckRemovable fails if the table takes only appends.
func (e *Edit) CheckRemovable() error {
	if e.write.metadata.enabled(appendOnlyKey) {
		return e.write.log.onlyAppends()
	}
	return nil
}

func (l *Log) onlyAppends() error {
	return fault.Unsupported.New("DELTA_CANNOT_MODIFY_APPEND_ONLY",
		"The Delta table at %s has %s set, so its rows cannot be changed or taken out.", l.folder, appendOnlyKey)
}

// Remove takes a file out of the table.
func (e *Edit) Remove(number int) error {
	if e.write.removing == nil {
		e.write.removing = map[fileKey]bool{}
	}
	file := e.files[number]
	e.write.removing[file.key()], e.removed = true, append(e.removed, file)
	return e.CheckRemovable()
}

// Evolve gives the table the columns and struct fields of schema that it lacks.
func (e *Edit) Evolve(ctx context.Context, schema types.Schema) error {
	w := e.write
	merged, err := mergeFields(w.layout.declared, storable(schema))
	if err != nil || types.Struct(merged...).Equal(types.Struct(w.layout.declared...)) {
		return err
	}
	if err := w.redefine(*w.metadata, merged, w.metadata.PartitionColumns); err != nil {
		return err
	}
	return w.checkRules(ctx, w.target.Settings)
}

// Add returns a sink for rows of the table, which must also pass these checks.
func (e *Edit) Add(ctx context.Context, schema types.Schema, checks ...Check) (table.Sink, error) {
	return e.write.rowSink(ctx, schema, checks)
}

// AddedRows counts the rows in the data files that are finished.
func (e *Edit) AddedRows() (rows int64) {
	for _, sink := range e.write.sinks {
		for _, file := range sink.Files() {
			rows += file.Rows
		}
	}
	return rows
}

// KeepsChanges reports whether the table has a change data feed. An edit that
// does more than add or remove whole files must then hand all its changes to AddChanges.
func (e *Edit) KeepsChanges() bool { return e.write.metadata.enabled(changeFeedKey) }

// AddChanges returns a sink for the change data feed. The schema has a column ChangeType.
func (e *Edit) AddChanges(ctx context.Context, schema types.Schema) (table.Sink, error) {
	w := e.write
	rows, err := w.newConformer(ctx, schema, w.layout.with(changeColumns()[:1]), nil)
	if err != nil {
		return nil, err
	}
	files, err := w.fileSink(w.log.folder.Join(changeFolder), rows)
	if err != nil {
		return nil, err
	}
	e.changes = append(e.changes, files)
	return rows, nil
}

// Describe sets what the table's history will say of the commit.
func (e *Edit) Describe(operation string, parameters map[string]string, metrics func(Tally) map[string]int64) {
	e.write.target.Operation, e.write.target.Parameters, e.metrics = operation, parameters, metrics
}

// Finish commits the edit if failure is nil. If there is no commit, it deletes the files that were written.
func (e *Edit) Finish(ctx context.Context, failure error) error {
	return e.write.finish(ctx, failure, e.changes...)
}

// changeActions lists the files of the change data feed.
func (e *Edit) changeActions() (actions []action, err error) {
	for _, sink := range e.changes {
		for _, written := range sink.Files() {
			written.Relative = changeFolder + "/" + written.Relative
			file, err := e.write.add(written, 0)
			if err != nil {
				return nil, err
			}
			actions = append(actions, action{Change: &changeFile{Path: file.Path, PartitionValues: file.PartitionValues, Size: file.Size}})
		}
	}
	return actions, nil
}

// checkAgainst fails if a commit that won its version changed what the edit read.
// File statistics count here, so this finds fewer conflicts than partitions alone would.
func (e *Edit) checkAgainst(winner []action, by string) error {
	var added []*File
	for _, a := range winner {
		if a.Protocol != nil || a.Metadata != nil {
			return nil // That is the conflict to report.
		}
		if a.Add != nil && a.Add.DataChange {
			added = append(added, a.Add)
		}
	}
	for _, pruner := range e.pruners {
		if overlap, err := e.choose(added, pruner); err != nil {
			return err
		} else if overlap != nil {
			return e.write.conflict("ConcurrentAppend", "DELTA_CONCURRENT_APPEND", by+"added rows that this "+strings.ToLower(e.write.target.Operation)+" might have had to change")
		}
	}
	if slices.ContainsFunc(winner, func(a action) bool { return a.Remove != nil && e.read[a.Remove.key()] }) {
		return e.write.conflict("ConcurrentDeleteRead", "DELTA_CONCURRENT_DELETE_READ", by+"removed a file that this write has read")
	}
	return nil
}
