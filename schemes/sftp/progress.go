package sftp

import (
	"net"
	"sync"
	"sync/atomic"
)

// minProgress is how many bytes count as progress. It is more than any keep-alive, or a window's worth of empty
// replies.
const minProgress = 2 << 10

// progress passes on the signs that a server is still there.
type progress struct {
	// mu guards alive, since SSH reads on goroutines of its own.
	mu    sync.Mutex
	alive func()
}

// reportTo sets the function that report calls. It may be nil.
func (p *progress) reportTo(alive func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alive = alive
}

func (p *progress) report() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alive != nil {
		p.alive()
	}
}

// watchedSocket reports progress while a long SSH packet arrives, of which SFTP sees nothing until its end. It
// counts only the bytes since the last write: keep-alives are answered, so they never add up, and cannot hide a
// server that is stuck.
type watchedSocket struct {
	net.Conn
	progress *progress
	arrived  atomic.Int64
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.arrived.Add(int64(n)) >= minProgress {
		s.arrived.Store(0)
		s.progress.report()
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.arrived.Store(0)
	return s.Conn.Write(p)
}
