package analyze

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// recentFrames is enough for a loop that builds several frames side by side.
const recentFrames = 16

// Recent remembers the frames that were checked last. A notebook checks each
// frame as it is made, so without this a chain of n calls would take n² steps.
//
// A remembered relation is shared by the frames made from it, and they may add
// columns to its nodes. It is therefore good for a schema, but is never run.
type Recent struct {
	// mu is held for a whole check, since a check changes shared nodes.
	mu       sync.Mutex
	settings types.Settings
	// frames has the most recently used last.
	frames []checkedFrame
}

type checkedFrame struct {
	frame    *syntax.Tagged
	relation *relation
}

// loan is one check's use of a Recent. It takes one relation at most: two
// could have an ancestor in common, and the sides of a join need columns of their own.
type loan struct {
	from  *Recent
	taken bool
}

var errMustRun = errors.New("the check has to run a query")

// Check analyzes a query for its schema alone, starting from a recent frame where it can.
func (a *Analyzer) Check(ctx context.Context, query syntax.Query, recent *Recent) (_ types.Schema, err error) {
	defer fault.Recover(&err)
	schema, err := recent.check(a.scope(ctx), query)
	if !errors.Is(err, errMustRun) {
		return schema, err
	}
	analyzed, err := a.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	return analyzed.Schema, nil
}

func (m *Recent) check(s scope, query syntax.Query) (types.Schema, error) {
	// Another thread's check may be waiting for storage.
	if !m.mu.TryLock() {
		return nil, errMustRun
	}
	defer m.mu.Unlock()
	if now := s.settings; now.ANSI != m.settings.ANSI || now.CaseSensitive != m.settings.CaseSensitive || !maps.Equal(now.Conf, m.settings.Conf) {
		m.settings, m.frames = *now, nil
	}
	s.loan = &loan{from: m}
	r, err := s.relation(query)
	if err != nil {
		return nil, err
	}
	if frame, ok := query.(*syntax.Tagged); ok {
		m.remember(checkedFrame{frame, r})
	}
	return r.schema(), nil
}

func (m *Recent) remember(checked checkedFrame) {
	m.frames = append(slices.DeleteFunc(m.frames, func(old checkedFrame) bool { return old.frame == checked.frame }), checked)
	m.frames = slices.Delete(m.frames, 0, max(0, len(m.frames)-recentFrames))
}

// take returns a frame's relation, or nil if it must be analyzed.
func (l *loan) take(frame *syntax.Tagged) *relation {
	if l == nil || l.taken {
		return nil
	}
	for _, checked := range l.from.frames {
		if checked.frame == frame {
			l.taken = true
			l.from.remember(checked)
			return new(*checked.relation)
		}
	}
	return nil
}
