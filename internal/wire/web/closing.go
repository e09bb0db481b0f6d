package web

import (
	"net"
	"sync"
)

// closer closes a client's HTTP/2 connections once the client is closed and its last stream has ended. net/http closes only
// a connection that it knows to be idle, and learns that on a goroutine of its own, some time after a body was left unread.
type closer struct {
	// mu guards the rest.
	mu       sync.Mutex
	isClosed bool
	// streams counts the round trips that may be using one of the sockets.
	streams int
	sockets map[*trackedConn]struct{}
}

// beginStream reports whether a round trip may use HTTP/2. If so, endStream must follow.
func (c *closer) beginStream() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isClosed {
		c.streams++
	}
	return !c.isClosed
}

func (c *closer) endStream() { c.update(func() { c.streams-- }) }

func (c *closer) close() { c.update(func() { c.isClosed = true }) }

// track returns conn, which it will close in the end.
func (c *closer) track(conn net.Conn) net.Conn {
	socket := &trackedConn{conn, c}
	c.update(func() {
		if c.sockets == nil {
			c.sockets = map[*trackedConn]struct{}{}
		}
		c.sockets[socket] = struct{}{}
	})
	return socket
}

func (c *closer) hasClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isClosed
}

// update makes a change, and then closes the sockets if they are due.
func (c *closer) update(change func()) {
	var due map[*trackedConn]struct{}
	c.mu.Lock()
	if change(); c.isClosed && c.streams == 0 {
		due, c.sockets = c.sockets, nil
	}
	c.mu.Unlock()
	for socket := range due {
		socket.Conn.Close()
	}
}

// trackedConn is the socket of a connection that speaks HTTP/2.
type trackedConn struct {
	net.Conn
	closer *closer
}

func (c *trackedConn) Close() error {
	c.closer.update(func() { delete(c.closer.sockets, c) })
	return c.Conn.Close()
}
