package web

import (
	"net"
	"runtime"
	"sync"
)

// maxCoalesced is the most bytes that wait to be sent. It is enough for some dozens of requests.
const maxCoalesced = 8 << 10

// coalescingConn sends the small writes of many goroutines as one. net/http would spend
// a system call and a packet on each request of an HTTP/2 connection.
type coalescingConn struct {
	net.Conn
	// coalesces is set once, before the connection is shared.
	coalesces bool

	// mu guards the rest, and is held while the socket is written to.
	mu      sync.Mutex
	waiting []byte
	err     error
}

func (c *coalescingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mayWait := c.coalesces && c.err == nil && len(c.waiting)+len(p) <= maxCoalesced
	if mayWait {
		if len(c.waiting) == 0 {
			go c.sendSoon()
		}
		c.waiting = append(c.waiting, p...)
		return len(p), nil
	}
	if err := c.send(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// sendSoon sends the waiting bytes, once every goroutine that is ready has had a chance to add its own.
func (c *coalescingConn) sendSoon() {
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.send() != nil {
		c.Close() // so that the reader learns of it
	}
}

func (c *coalescingConn) send() error {
	if c.err == nil && len(c.waiting) > 0 {
		_, c.err = c.Conn.Write(c.waiting)
		c.waiting = c.waiting[:0]
	}
	return c.err
}
