package web

import (
	"net"
	"runtime"
	"sync"
)

const (
	// maxGathered is the most that waits to be sent. It holds some dozens of requests.
	maxGathered = 8 << 10
)

// gatheringConn sends the small writes of many goroutines as one. net/http would spend
// a system call and a packet on each request of an HTTP/2 connection.
type gatheringConn struct {
	net.Conn
	// gathers is set once, before the connection is shared.
	gathers bool

	// mu guards the rest, and is held while the socket is written to.
	mu      sync.Mutex
	waiting []byte
	err     error
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathers && c.err == nil && len(c.waiting)+len(p) <= maxGathered {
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

// sendSoon lets every goroutine that is ready add its bytes first.
func (c *gatheringConn) sendSoon() {
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.send() != nil {
		c.Close() // so that the reader learns of it
	}
}

func (c *gatheringConn) send() error {
	if c.err == nil && len(c.waiting) > 0 {
		_, c.err = c.Conn.Write(c.waiting)
		c.waiting = c.waiting[:0]
	}
	return c.err
}
