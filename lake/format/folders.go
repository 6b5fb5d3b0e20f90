package format

import (
	"context"
	"path"
	"slices"

	"tarn/dataframe/vector"
	"tarn/lake/store"
)

// Partition is one innermost partition folder of a table.
type Partition struct {
	// Relative is the folder's path within the table, such as year=2020/month=01.
	Relative string
	// Values has one row for each partition column.
	Values []*vector.Vector
	// Files are the data files in it, relative to the table, dropped or not.
	Files []string
	// Dropped says that the folder was dropped, and has gained no file since.
	Dropped bool
}

// Partitions lists the partition folders under the table's first path, the empty ones too.
func (t *Table) Partitions(ctx context.Context) ([]Partition, error) {
	root := t.source.Paths[0]
	level := [][]string{nil}
	for range t.set.Partitions {
		var next [][]string
		for _, folders := range level {
			entries, err := listSettled(ctx, root.Join(folders...))
			if ignoreMissing(err) != nil {
				return nil, err
			}
			for _, entry := range entries {
				if entry.IsDir && !isHidden(entry.Name) && partitionOf([]string{entry.Name}) != nil {
					next = append(next, append(slices.Clip(folders), entry.Name))
				}
			}
		}
		level = next
	}
	partitions, dropped := make([]Partition, len(level)), t.dropped()
	for i, folders := range level {
		dir := root.Join(folders...)
		members, err := withPartitions([]listed{{File: File{URI: dir.String()}, folders: folders}}, t.set.Schema.Select(t.set.Partitions), t.source.Settings)
		if err != nil {
			return nil, err
		}
		files, err := t.lister.collect(ctx, nil, found{dir, store.Entry{IsDir: true}}, folders)
		if err != nil {
			return nil, err
		}
		p := Partition{Relative: path.Join(folders...), Values: members[0].Partition}
		for _, f := range files {
			p.Files = append(p.Files, f.relative())
		}
		p.Dropped = dropped[p.Relative] && !slices.ContainsFunc(p.Files, func(name string) bool { return !dropped[name] })
		partitions[i] = p
	}
	return partitions, nil
}

func (f listed) relative() string { return path.Join(path.Join(f.folders...), path.Base(f.URI)) }

func (t *Table) dropped() map[string]bool {
	dropped := make(map[string]bool, len(t.source.Dropped))
	for _, name := range t.source.Dropped {
		dropped[name] = true
	}
	return dropped
}

func (t *Table) withoutDropped(files []listed) []listed {
	if len(t.source.Dropped) == 0 {
		return files
	}
	dropped := t.dropped()
	return slices.DeleteFunc(files, func(f listed) bool { return dropped[f.relative()] })
}
