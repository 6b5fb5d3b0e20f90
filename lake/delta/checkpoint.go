package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/format/parquet"
	"tarn/lake/store"
)

// checkpointHint is the content of _last_checkpoint.
type checkpointHint struct {
	Version       int64 `json:"version"`
	Size          int   `json:"size"`
	SizeInBytes   int   `json:"sizeInBytes"`
	NumOfAddFiles int   `json:"numOfAddFiles"`
	// Schema saves Spark a read of the checkpoint's footer.
	Schema json.RawMessage `json:"checkpointSchema"`
}

func (l *Log) hintFile() store.Path { return l.dir.Join("_last_checkpoint") }

// readCheckpoint returns the actions of one checkpoint file and of its sidecars.
func (l *Log) readCheckpoint(ctx context.Context, file store.Path) ([]action, error) {
	actions, err := l.readCheckpointFile(ctx, file)
	if err != nil {
		return nil, err
	}
	for _, a := range slices.Clip(actions) {
		if a.Sidecar != nil {
			// Sidecars always lie in this folder, even when named by a full URI.
			more, err := l.readCheckpointFile(ctx, l.dir.Join("_sidecars", path.Base(unescape(a.Sidecar.Path))))
			if err != nil {
				return nil, err
			}
			actions = append(actions, more...)
		}
	}
	return actions, nil
}

func (l *Log) readCheckpointFile(ctx context.Context, file store.Path) (actions []action, err error) {
	if strings.HasSuffix(file.Name, ".json") {
		var data []byte
		if data, err = file.Read(ctx); err == nil {
			actions, err = decodeActions(data)
		}
	} else {
		actions, err = readActionRows(ctx, file)
	}
	if err != nil && ctx.Err() == nil {
		err = l.damaged(file, err)
	}
	return actions, err
}

func readActionRows(ctx context.Context, file store.Path) ([]action, error) {
	entry, err := file.Stat(ctx)
	if err != nil {
		return nil, err
	}
	reader, err := parquet.Format{}.NewReader(nil, &types.Settings{Zone: time.UTC})
	if err != nil {
		return nil, err
	}
	rows := newCodec(reflect.TypeFor[action](), true)
	request := format.Request{Schema: rows.dataType.Fields}
	for i := range request.Schema {
		request.Columns = append(request.Columns, i)
	}
	pieces, err := reader.Split(ctx, format.FileAt(file, entry.Size, entry.Modified), request)
	if err != nil {
		return nil, err
	}
	var actions []action
	for _, piece := range pieces {
		err := piece.Read(ctx, func(b *vector.Batch) error {
			all := &vector.Vector{Type: rows.dataType, Len: b.Len, Children: b.Columns}
			for i := range b.Len {
				actions = append(actions, action{})
				rows.read(all, i, reflect.ValueOf(&actions[len(actions)-1]).Elem())
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return actions, nil
}

// checkpoint writes a classic checkpoint, which every protocol allows.
func (s *Snapshot) checkpoint(ctx context.Context) error {
	actions := []action{{Protocol: s.protocol}, {Metadata: s.metadata}}
	for _, txn := range s.transactions {
		actions = append(actions, action{Txn: txn})
	}
	for _, domain := range s.domains {
		actions = append(actions, action{Domain: domain})
	}
	live, tombstones := s.reconcile()
	for _, file := range live {
		actions = append(actions, action{Add: file})
	}
	expiry := time.Now().Add(-s.metadata.tombstoneRetention()).UnixMilli()
	for _, tombstone := range tombstones {
		if tombstone.DeletionTimestamp > expiry {
			actions = append(actions, action{Remove: tombstone})
		}
	}
	rows := newCodec(reflect.TypeFor[action](), false)
	data, err := encodeActionRows(rows, actions)
	if err != nil {
		return err
	}
	err = s.log.dir.Join(versionName(s.Version)+".checkpoint.parquet").PutIfAbsent(ctx, data)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	hint, err := json.Marshal(checkpointHint{s.Version, len(actions), len(data), len(live), json.RawMessage(jsonOf(rows.dataType))})
	if err != nil {
		return err
	}
	return s.log.hintFile().Replace(ctx, hint)
}

func encodeActionRows(rows *codec, actions []action) ([]byte, error) {
	writer, err := parquet.Format{}.NewWriter(rows.dataType.Fields, nil, &types.Settings{Zone: time.UTC})
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	file, err := writer.NewFile(&out)
	if err != nil {
		return nil, err
	}
	all := vector.Empty(rows.dataType)
	for chunk := range slices.Chunk(actions, vector.BatchSize) {
		all.Truncate(0)
		for i := range chunk {
			rows.write(all, reflect.ValueOf(&chunk[i]).Elem())
		}
		if err := file.Write(&vector.Batch{Columns: all.Children, Len: all.Len}); err != nil {
			return nil, err
		}
	}
	err = file.Close()
	return out.Bytes(), err
}
