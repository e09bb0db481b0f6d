package sftp

import (
	"net"
	"sync"
	"sync/atomic"
)

// beatSize is more than any keep-alive, or a window's worth of empty replies.
const beatSize = 2 << 10

// pulse tells a session's present owner that the connection is making progress.
type pulse struct {
	// mu guards alive, since SSH reads on goroutines of its own.
	mu    sync.Mutex
	alive func()
}

func (p *pulse) reportTo(alive func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alive = alive
}

func (p *pulse) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alive != nil {
		p.alive()
	}
}

// watchedSocket sees a long SSH packet arrive, of which SFTP sees nothing until
// its end. It counts only the bytes since the last write: keep-alives are
// answered, so they never add up, and cannot hide a server that is stuck.
type watchedSocket struct {
	net.Conn
	pulse   *pulse
	arrived atomic.Int64
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.arrived.Add(int64(n)) >= beatSize {
		s.arrived.Store(0)
		s.pulse.beat()
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.arrived.Store(0)
	return s.Conn.Write(p)
}
