// Package pool keeps idle connections for reuse, so that a handler need not log
// in again for each file.
//
// It neither opens connections nor tests them. One that comes from the pool may
// have died while it was idle, and the caller must be ready to open another.
package pool

import (
	"slices"
	"sync"
	"time"
)

// idleTimeout is how long a connection may stay unused before it is closed.
const idleTimeout = 30 * time.Second

// Pool holds idle connections of type C. A key of type K says which of them are
// interchangeable, such as those of one user on one server. It is safe for concurrent use.
type Pool[K comparable, C any] struct {
	maxIdle   int
	closeConn func(C)

	// mu guards the fields below. It is not held while a connection is closed, which may block.
	mu     sync.Mutex
	idle   []*entry[K, C] // oldest first
	closed bool
}

// entry is one idle connection.
type entry[K comparable, C any] struct {
	key    K
	conn   C
	expiry *time.Timer
}

// New returns a pool that keeps at most maxIdle connections, counted over all keys.
// It calls closeConn once for each connection that it discards.
func New[K comparable, C any](maxIdle int, closeConn func(C)) *Pool[K, C] {
	return &Pool[K, C]{maxIdle: maxIdle, closeConn: closeConn}
}

// Get takes a connection for key out of the pool, and reports whether there was one.
// It chooses the one that was used last, which is the likeliest to be alive.
func (p *Pool[K, C]) Get(key K) (conn C, ok bool) {
	return p.take(func(e *entry[K, C]) bool { return e.key == key })
}

// Put gives the pool a connection that the caller no longer uses. If the pool is
// full or closed, Put closes the connection instead.
func (p *Pool[K, C]) Put(key K, conn C) {
	if !p.add(&entry[K, C]{key: key, conn: conn}) {
		p.closeConn(conn)
	}
}

// CloseIdle closes the connections that are in the pool now. The pool stays usable.
func (p *Pool[K, C]) CloseIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, e := range idle {
		e.expiry.Stop()
		p.closeConn(e.conn)
	}
}

// Close closes the idle connections, and makes Put close every later one.
func (p *Pool[K, C]) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.CloseIdle()
}

// add stores an entry and starts its idle timer. It reports false if there is no room.
func (p *Pool[K, C]) add(added *entry[K, C]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= p.maxIdle {
		return false
	}
	p.idle = append(p.idle, added)
	added.expiry = time.AfterFunc(idleTimeout, func() {
		// Get or CloseIdle may have taken it just as the timer fired.
		if conn, ok := p.take(func(e *entry[K, C]) bool { return e == added }); ok {
			p.closeConn(conn)
		}
	})
	return true
}

// take removes the newest entry that matches, and returns its connection.
func (p *Pool[K, C]) take(matches func(*entry[K, C]) bool) (conn C, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range slices.Backward(p.idle) {
		if matches(e) {
			e.expiry.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return e.conn, true
		}
	}
	return conn, false
}
