package exec

import (
	"sync/atomic"

	"tarn/dataframe/fault"
	"tarn/dataframe/vector"
)

// account is the memory that one operator holds against the engine's limit.
// Whatever is left in it is given back when the query ends.
type account struct {
	engine *Engine
	// purpose completes "… ran out of memory while".
	purpose string
	held    atomic.Int64
}

func (q *query) account(purpose string) *account {
	a := &account{engine: q.engine, purpose: purpose}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.accounts = append(q.accounts, a)
	return a
}

// grow records more bytes, and fails if they pass the limit.
func (a *account) grow(bytes int) error {
	a.held.Add(int64(bytes))
	total, limit := a.engine.held.Add(int64(bytes)), a.engine.MemoryLimit
	if bytes <= 0 || limit <= 0 || total <= limit {
		return nil
	}
	return fault.Spark.New("UNABLE_TO_ACQUIRE_MEMORY",
		"The query passed the memory limit of %d MB while %s. Filter the rows or select fewer columns first, "+
			"or raise the limit with driverMemory in %%%%configure.", limit>>20, a.purpose)
}

func (a *account) shrink(bytes int) {
	a.held.Add(-int64(bytes))
	a.engine.held.Add(-int64(bytes))
}

// resize records that something whose size was *last now has this size.
func (a *account) resize(last *int, size int) error {
	change := size - *last
	if change == 0 {
		return nil
	}
	*last = size
	return a.grow(change)
}

func (a *account) release() { a.engine.held.Add(-a.held.Swap(0)) }

// dictionaryMeter measures the dictionaries that a run of kept batches holds on to.
type dictionaryMeter struct {
	seen map[*vector.Vector]bool
}

// added returns the size of those of b's dictionaries that are new.
func (m *dictionaryMeter) added(b *vector.Batch) int {
	size := 0
	for _, column := range b.Columns {
		if column.Index != nil && !m.seen[column.Dict] {
			if m.seen == nil {
				m.seen = map[*vector.Vector]bool{}
			}
			m.seen[column.Dict] = true
			size += column.Dict.Size()
		}
	}
	return size
}
