package magics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"tarn/kernel"
	"tarn/lake/store"
	"tarn/python"
)

// fileRequest holds the arguments of any notebookutils.fs call.
type fileRequest struct {
	Path               string
	Recurse, Overwrite bool
	Content            string
	Limit              int64
}

type fileOperation func(ctx context.Context, path store.Path, request fileRequest) (any, error)

// fileServices serves notebookutils.fs, so that Python needs no path rules of its own.
func (n *Notebook) fileServices(paths *store.Resolver) map[string]python.Service {
	services := map[string]python.Service{}
	for name, operation := range map[string]fileOperation{
		"ls": listFiles, "rm": removeFiles, "put": putFile, "head": fileHead,
		"exists": func(ctx context.Context, path store.Path, _ fileRequest) (any, error) { return path.Exists(ctx) },
		"mkdirs": func(ctx context.Context, path store.Path, _ fileRequest) (any, error) { return true, path.MakeDir(ctx) },
	} {
		services["fs."+name] = service(func(ctx context.Context, request fileRequest) (any, error) {
			settings, err := n.spark.Settings(ctx)
			if err != nil {
				return nil, err
			}
			path, err := paths.With(settings.Conf).Resolve(request.Path)
			if err != nil {
				return nil, err
			}
			result, err := operation(ctx, path, request)
			switch {
			case errors.Is(err, fs.ErrNotExist) && name == "ls" && path.SameAs(paths.Lake()):
				return []any{}, nil // The lake is made only at the first write.
			case errors.Is(err, fs.ErrNotExist):
				err = &kernel.Error{Name: "FileNotFoundError", Value: path.NotFound().Error()}
			case errors.Is(err, fs.ErrExist):
				err = &kernel.Error{Name: "FileExistsError", Value: fmt.Sprintf("%s already exists.", path)}
			}
			return result, err
		})
	}
	return services
}

func listFiles(ctx context.Context, path store.Path, _ fileRequest) (any, error) {
	own, err := path.Stat(ctx)
	if err != nil {
		return nil, err
	}
	folder, entries := path.Parent(), []store.Entry{own}
	if own.IsDir {
		folder = path
		if entries, err = path.List(ctx); err != nil {
			return nil, err
		}
	}
	listing := make([]map[string]any, len(entries))
	for i, entry := range entries {
		listing[i] = map[string]any{
			"name": entry.Name, "path": folder.Join(entry.Name).String(), "size": entry.Size,
			"isDir": entry.IsDir, "isFile": !entry.IsDir, "modifyTime": entry.Modified.UnixMilli(),
		}
	}
	return listing, nil
}

func removeFiles(ctx context.Context, path store.Path, request fileRequest) (any, error) {
	entry, err := path.Stat(ctx)
	if err != nil {
		return nil, err
	}
	if entry.IsDir && !request.Recurse {
		entries, err := path.List(ctx)
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 {
			return nil, &kernel.Error{Name: "OSError", Value: fmt.Sprintf("%s is not empty. Pass recurse=True to remove all that is in it.", path)}
		}
		return true, path.Delete(ctx)
	}
	return true, path.DeleteAll(ctx)
}

func putFile(ctx context.Context, path store.Path, request fileRequest) (any, error) {
	if request.Overwrite {
		return true, path.Replace(ctx, []byte(request.Content))
	}
	return true, path.PutIfAbsent(ctx, []byte(request.Content))
}

func fileHead(ctx context.Context, path store.Path, request fileRequest) (any, error) {
	file, err := path.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text strings.Builder
	_, err = io.Copy(&text, io.NewSectionReader(file, 0, min(max(request.Limit, 0), file.Size())))
	return text.String(), err
}
