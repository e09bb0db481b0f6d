// Package memnet is a network in memory, for tests that run under testing/synctest.
// The fake clock of that package does not advance while a goroutine waits on a real socket.
package memnet

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const (
	// backlog is how many connections may wait to be accepted.
	backlog = 64
	// pendingWrites is how many writes a connection buffers before the next one blocks.
	pendingWrites = 256
)

// Test runs f under [synctest.Test], with a new network. The fake clock starts at the
// real time, so that files on the disk and certificates do not seem to be from the future.
func Test(t *testing.T, f func(t *testing.T, network *Network)) {
	t.Helper()
	realTime := time.Now().Round(0)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(realTime))
		f(t, new(Network))
		// The clock stops when this function returns, so let a server that sleeps wake up.
		time.Sleep(time.Minute)
	})
}

// Network connects its own dialers to its own listeners, which all appear to be on 127.0.0.1.
// The zero value is ready for use. It is safe for concurrent use.
type Network struct {
	// mu guards the rest.
	mu        sync.Mutex
	lastPort  int
	listeners map[string]*listener
}

// Listen returns a listener on a new port. A nil Network listens on the real loopback,
// so that a server can take a Network as an option.
func (n *Network) Listen() (net.Listener, error) {
	if n == nil {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{network: n, addr: n.newAddr(), waiting: make(chan net.Conn, backlog)}
	n.listeners[l.addr.String()] = l
	return l, nil
}

// newAddr returns an address that is not in use. The caller holds the lock.
func (n *Network) newAddr() net.Addr {
	n.lastPort++
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 10000 + n.lastPort}
}

// Dial connects to one of the network's listeners. It fits the Dial field of fetch.Config.
func (n *Network) Dial(_ context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address]
	if l == nil || len(l.waiting) == backlog {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	clientAddr := n.newAddr()
	clientIn, toClient := net.Pipe()
	serverIn, toServer := net.Pipe()
	l.waiting <- newConn(serverIn, toClient, l.addr, clientAddr)
	return newConn(clientIn, toServer, clientAddr, l.addr), nil
}

type listener struct {
	network *Network
	addr    net.Addr
	waiting chan net.Conn
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	conn, isOpen := <-l.waiting
	if !isOpen {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr.String()] == nil {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.addr.String())
	close(l.waiting)
	for conn := range l.waiting {
		conn.Close()
	}
	return nil
}

// conn is one end of a connection. Unlike a [net.Pipe] it buffers writes, as a socket does,
// so both ends may write before either reads. Its deadlines apply only to reads.
type conn struct {
	// Conn is the pipe that it reads from.
	net.Conn
	local, remote net.Addr
	writes        chan []byte
	// ended is done once either end is known to be closed.
	ended context.Context
	end   context.CancelFunc
}

func newConn(in, out net.Conn, local, remote net.Addr) *conn {
	c := &conn{Conn: in, local: local, remote: remote, writes: make(chan []byte, pendingWrites)}
	c.ended, c.end = context.WithCancel(context.Background())
	go c.deliver(out)
	return c
}

// deliver passes the buffered writes to out, and closes it after the last.
func (c *conn) deliver(out net.Conn) {
	defer out.Close()
	defer c.end()
	for c.ended.Err() == nil || len(c.writes) > 0 {
		select {
		case p := <-c.writes:
			if _, err := out.Write(p); err != nil {
				return
			}
		case <-c.ended.Done():
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if c.ended.Err() == nil {
		select {
		case c.writes <- slices.Clone(p):
			return len(p), nil
		case <-c.ended.Done():
		}
	}
	return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
}

func (c *conn) Close() error {
	c.end()
	return c.Conn.Close()
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }
