package kernel

import (
	"context"
	"sync"
)

// queue holds the shell requests that wait their turn. It has no bound, so that
// every cell already sent is here to be aborted when one fails.
type queue struct {
	mu      sync.Mutex
	waiting []*message
	doomed  map[*message]bool
	added   chan struct{}
}

func newQueue() *queue {
	return &queue{doomed: map[*message]bool{}, added: make(chan struct{}, 1)}
}

func (q *queue) add(m *message) {
	q.mu.Lock()
	q.waiting = append(q.waiting, m)
	q.mu.Unlock()
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// next waits for a request. It returns nil once ctx has ended.
func (q *queue) next(ctx context.Context) *message {
	for ctx.Err() == nil {
		q.mu.Lock()
		if len(q.waiting) > 0 {
			m := q.waiting[0]
			q.waiting[0], q.waiting = nil, q.waiting[1:]
			q.mu.Unlock()
			return m
		}
		q.mu.Unlock()
		select {
		case <-q.added:
		case <-ctx.Done():
		}
	}
	return nil
}

// abortWaiting marks the cells that are now waiting; later arrivals will run.
func (q *queue) abortWaiting() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.waiting {
		if m.Type == "execute_request" {
			q.doomed[m] = true
		}
	}
}

// aborted reports, once, whether abortWaiting marked m.
func (q *queue) aborted(m *message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer delete(q.doomed, m)
	return q.doomed[m]
}
