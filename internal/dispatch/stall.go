package dispatch

import (
	"sync"
	"time"
)

// stallTimer ends an exchange whose server has been silent. It is safe for concurrent use.
type stallTimer struct {
	timeout time.Duration

	// mu keeps extend from starting a timer that another goroutine is stopping.
	mu    sync.Mutex
	timer *time.Timer
}

// start sets the timer to its timeout plus extra.
func (s *stallTimer) start(extra time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Reset(extra + s.timeout)
}

func (s *stallTimer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
}

// extend starts the timer again, unless it is stopped.
func (s *stallTimer) extend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer.Stop() {
		s.timer.Reset(s.timeout)
	}
}
