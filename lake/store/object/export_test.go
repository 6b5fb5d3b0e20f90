package object

import "time"

// Sleep makes the store's leases as old as if the machine had slept.
func (s *Store) Sleep(d time.Duration) {
	for l := range s.leases {
		l.mu.Lock()
		l.renewed = l.renewed.Add(-d)
		l.mu.Unlock()
	}
}
