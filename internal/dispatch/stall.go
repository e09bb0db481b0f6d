package dispatch

import (
	"sync"
	"time"
)

// stallTimer ends an exchange whose server has been silent. It is safe for concurrent use.
type stallTimer struct {
	patience time.Duration

	// mu keeps extend from starting a timer that another goroutine is stopping.
	mu    sync.Mutex
	timer *time.Timer
}

// newStallTimer returns one that is running.
func newStallTimer(patience time.Duration, expire func()) *stallTimer {
	return &stallTimer{patience: patience, timer: time.AfterFunc(patience, expire)}
}

// start allows a pause, and then the usual silence.
func (s *stallTimer) start(pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Reset(pause + s.patience)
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
		s.timer.Reset(s.patience)
	}
}
