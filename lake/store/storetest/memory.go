// Package storetest is an in-memory store for tests, which can fail or lose
// power at any write. Start at Memory.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/lake/store"
)

// ErrInjected is what a write that was made to fail returns.
var ErrInjected = errors.New("injected storage failure")

// Fault is what happens at the chosen write.
type Fault int

// The faults. After a crash every call fails until Restart.
const (
	FailBefore  Fault = iota // the write does nothing and fails, as on a full disk
	FailAfter                // the write lands and yet fails, as after a timeout
	CrashBefore              // power is lost before the write lands
	CrashAfter               // power is lost just after it lands
)

// Faults lists every Fault.
func Faults() []Fault { return []Fault{FailBefore, FailAfter, CrashBefore, CrashAfter} }

func (f Fault) String() string {
	return [...]string{"fail before", "fail after", "crash before", "crash after"}[f]
}

type node struct {
	entry store.Entry
	data  []byte
}

// Memory is a store.Store. Its zero value is an empty store.
type Memory struct {
	// IgnoreCase makes names that differ in case one name, as on macOS and Windows.
	IgnoreCase bool

	mu    sync.Mutex
	nodes map[string]node
	// unsynced holds what was deleted and would come back after a crash.
	unsynced  map[string]node
	locks     map[string]bool
	watchers  map[*func()]string
	countdown int
	fault     Fault
	down      bool
	// boots counts restarts, so that a file begun before a crash cannot be committed after it.
	boots int
}

// Root returns the top of the store.
func (m *Memory) Root() store.Path { return store.Path{Store: m, Name: "/"} }

// Inject makes the nth write from now, counting from 1, meet the fault.
func (m *Memory) Inject(n int, fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countdown, m.fault = n, fault
}

// Restart ends any fault, and reports whether it had struck. After a crash, it
// forgets all that was not synced.
func (m *Memory) Restart() (struck bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down {
		maps.Copy(m.nodes, m.unsynced)
		clear(m.unsynced)
		clear(m.locks)
		m.boots++
	}
	struck = m.countdown == 0
	m.countdown, m.down = 0, false
	return struck
}

func (m *Memory) key(name string) string {
	if m.IgnoreCase {
		return strings.ToLower(name)
	}
	return name
}

func (m *Memory) read(ctx context.Context, do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.nodes == nil {
		m.nodes = map[string]node{"/": {entry: store.Entry{Name: "/", IsDir: true}}}
		m.unsynced, m.locks, m.watchers = map[string]node{}, map[string]bool{}, map[*func()]string{}
	}
	if m.down {
		return ErrInjected
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

func (m *Memory) write(ctx context.Context, name string, do func() error) error {
	return m.read(ctx, func() error {
		for changed, dir := range m.watchers {
			if _, related := below(dir, path.Dir(m.key(name))); related {
				go (*changed)()
			}
		}
		if m.countdown == 0 {
			return do()
		}
		if m.countdown--; m.countdown > 0 {
			return do()
		}
		if m.fault == FailAfter || m.fault == CrashAfter {
			_ = do()
		}
		m.down = m.fault >= CrashBefore
		return ErrInjected
	})
}

func below(name, dir string) (rest string, ok bool) {
	return strings.CutPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// put stores a node and syncs its folder.
func (m *Memory) put(name string, isDir bool, data []byte) {
	dir := path.Dir(name)
	if _, ok := m.nodes[m.key(dir)]; !ok {
		m.put(dir, true, nil)
	}
	m.nodes[m.key(name)] = node{store.Entry{Name: path.Base(name), IsDir: isDir, Size: int64(len(data)), Modified: time.Now()}, data}
	maps.DeleteFunc(m.unsynced, func(gone string, _ node) bool { return path.Dir(gone) == m.key(dir) })
}

func (m *Memory) find(ctx context.Context, name string) (found node, err error) {
	err = m.read(ctx, func() error {
		var ok bool
		if found, ok = m.nodes[m.key(name)]; !ok {
			return &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		return nil
	})
	return found, err
}

func (m *Memory) URI(name string) string { return "memory:" + name }
func (m *Memory) Same(a, b string) bool  { return m.key(a) == m.key(b) }

func (m *Memory) Stat(ctx context.Context, name string) (store.Entry, error) {
	found, err := m.find(ctx, name)
	return found.entry, err
}

func (m *Memory) List(ctx context.Context, dir, after string) (entries []store.Entry, err error) {
	if _, err := m.find(ctx, dir); err != nil {
		return nil, err
	}
	err = m.read(ctx, func() error {
		for name, n := range m.nodes {
			if name != "/" && path.Dir(name) == m.key(dir) && n.entry.Name > after {
				entries = append(entries, n.entry)
			}
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

type file struct{ *bytes.Reader }

func (file) Close() error { return nil }

func (m *Memory) Open(ctx context.Context, name string) (store.File, error) {
	found, err := m.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return file{bytes.NewReader(found.data)}, nil
}

type writer struct {
	bytes.Buffer
	commit func(data []byte) error
}

func (w *writer) Commit() error { return w.commit(w.Bytes()) }
func (w *writer) Abort()        {}

func (m *Memory) Create(ctx context.Context, name string) (store.Writer, error) {
	var boots int
	if err := m.read(ctx, func() error { boots = m.boots; return nil }); err != nil {
		return nil, err
	}
	return &writer{commit: func(data []byte) error {
		return m.write(ctx, name, func() error {
			if boots != m.boots {
				return ErrInjected
			}
			m.put(name, false, data)
			return nil
		})
	}}, nil
}

func (m *Memory) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return m.write(ctx, name, func() error {
		if _, taken := m.nodes[m.key(name)]; taken {
			return &fs.PathError{Op: "put", Path: name, Err: fs.ErrExist}
		}
		m.put(name, false, bytes.Clone(data))
		return nil
	})
}

func (m *Memory) Rename(ctx context.Context, from, to string) error {
	return m.write(ctx, to, func() error {
		if _, ok := m.nodes[m.key(from)]; !ok {
			return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrNotExist}
		}
		if m.nodes[m.key(to)].entry.IsDir {
			return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrExist}
		}
		for name, n := range maps.Clone(m.nodes) {
			if rest, ok := below(name, m.key(from)); ok {
				delete(m.nodes, name)
				m.put(path.Join(to, rest), n.entry.IsDir, n.data)
			}
		}
		return nil
	})
}

func (m *Memory) MakeDir(ctx context.Context, dir string) error {
	return m.write(ctx, dir, func() error {
		if _, ok := m.nodes[m.key(dir)]; !ok {
			m.put(dir, true, nil)
		}
		return nil
	})
}

func (m *Memory) Delete(ctx context.Context, name string) error {
	return m.write(ctx, name, func() error {
		for other := range m.nodes {
			if path.Dir(other) == m.key(name) {
				return &fs.PathError{Op: "delete", Path: name, Err: fs.ErrExist}
			}
		}
		if n, ok := m.nodes[m.key(name)]; ok {
			m.unsynced[m.key(name)] = n
			delete(m.nodes, m.key(name))
		}
		return nil
	})
}

func (m *Memory) DeleteAll(ctx context.Context, name string) error {
	return m.write(ctx, name, func() error {
		inside := func(other string, _ node) bool { _, ok := below(other, m.key(name)); return ok }
		maps.DeleteFunc(m.nodes, inside)
		maps.DeleteFunc(m.unsynced, inside)
		return nil
	})
}

func (m *Memory) Watch(ctx context.Context, dir string, changed func()) error {
	return m.read(ctx, func() error {
		m.watchers[&changed] = m.key(dir)
		context.AfterFunc(ctx, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.watchers, &changed)
		})
		return nil
	})
}

func (m *Memory) TryLock(ctx context.Context, name string) (release func(), err error) {
	err = m.read(ctx, func() error {
		if m.locks[m.key(name)] {
			return &fs.PathError{Op: "lock", Path: name, Err: fs.ErrExist}
		}
		m.locks[m.key(name)] = true
		boots := m.boots
		release = func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if boots == m.boots {
				delete(m.locks, m.key(name))
			}
		}
		return nil
	})
	return release, err
}
