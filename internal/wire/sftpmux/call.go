package sftpmux

import (
	"bytes"
	"io"
	"slices"
)

// Call is one user of a [Conn]. It is safe for concurrent use.
type Call struct {
	conn    *Conn
	alive   func()
	inspect func(request byte, reply Packet) error
	gone    chan struct{}

	// The conn's mu guards the rest.
	pipes []*Pipe
	// pending counts its requests that await a reply, and handles has its open files and folders.
	pending int
	handles []string
	// number is its place among the conn's calls, from 1, and foundOthers says that others were there when it joined.
	number      int
	foundOthers bool
	// awaitsRoom says that it has a request that the queue is too full for.
	awaitsRoom bool
	// gotNothing says that its last reply was empty, which is no progress.
	gotNothing bool
	// hasFailed says that its pipes are closed, and hasEnded that End has been called too.
	hasFailed, hasEnded bool
}

// Join starts a call, which must be ended. alive restarts its stall timer, and must not use c. inspect sees each reply
// before the call does, with the type of its request, and must not keep it. If inspect fails, so do all the call's requests.
func (c *Conn) Join(alive func(), inspect func(request byte, reply Packet) error) *Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.joins++
	call := &Call{conn: c, alive: alive, inspect: inspect, gone: make(chan struct{}), number: c.joins, foundOthers: len(c.calls) > 0}
	c.calls[call] = struct{}{}
	if c.isLost {
		call.hasFailed = true
		c.forget(call)
	}
	return call
}

// HasShared reports that another call has been on the channel at the same time.
func (call *Call) HasShared() bool {
	call.conn.mu.Lock()
	defer call.conn.mu.Unlock()
	return call.foundOthers || call.conn.joins > call.number
}

// End fails the call's requests, and has its open files closed. It may be called repeatedly, and waits for no server.
// It closes the channel instead if no other call needs that, or if this one hasStalled and the server answers no one.
func (call *Call) End(hasStalled bool) {
	if call.end(hasStalled) {
		call.conn.Close()
	}
}

func (call *Call) end(hasStalled bool) (mustClose bool) {
	c := call.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.hasEnded {
		return false
	}
	call.hasEnded = true
	call.closePipes()
	c.cleanUp(call)
	if hasStalled && c.isHung() {
		return true
	}
	for other := range c.calls {
		if !other.hasEnded {
			return false
		}
	}
	return len(c.calls) > 0
}

// Gone is closed once the server has answered all that an ended call asked, or the channel is lost.
func (call *Call) Gone() <-chan struct{} { return call.gone }

func (call *Call) closePipes() {
	call.hasFailed = true
	for _, p := range call.pipes {
		p.writer.CloseWithError(io.ErrUnexpectedEOF)
	}
	call.conn.hasRoom.Broadcast()
}

// Pipe takes requests and gives their replies, as an SFTP channel does. One goroutine at a time may write, and
// one read. A request comes in one write or in two, of which the first has the id.
type Pipe struct {
	io.Reader
	call   *Call
	writer *io.PipeWriter
	// head is the first part of a request, until the second comes.
	head Packet
}

// NewPipe returns a pipe for a client that starts with [Init].
func (call *Call) NewPipe() *Pipe {
	p := call.NewStartedPipe()
	p.Reader = io.MultiReader(bytes.NewReader(call.conn.version), p.Reader)
	return p
}

// NewStartedPipe returns a pipe on which the version is agreed already. The pipes of a call have the same open files.
func (call *Call) NewStartedPipe() *Pipe {
	p := &Pipe{call: call}
	p.Reader, p.writer = io.Pipe()
	call.conn.mu.Lock()
	defer call.conn.mu.Unlock()
	if call.pipes = append(call.pipes, p); call.hasFailed {
		call.closePipes()
	}
	return p
}

func (p *Pipe) Write(data []byte) (int, error) {
	head, rest := Packet(data), []byte(nil)
	switch {
	case len(p.head) > 0:
		head, rest, p.head = p.head, data, p.head[:0]
	case head.Type() == Init:
		return len(data), nil
	case !head.IsWhole():
		p.head = append(p.head, data...)
		return len(data), nil
	}
	call, c := p.call, p.call.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.outgoing) >= maxOutgoing && !call.hasFailed {
		call.awaitsRoom = true
		c.hasRoom.Wait()
	}
	call.awaitsRoom = false
	if call.hasFailed {
		return 0, io.ErrClosedPipe
	}
	if head.Type() == Close {
		if at := slices.Index(call.handles, head.handle()); at >= 0 {
			call.handles = slices.Delete(call.handles, at, at+1)
		}
	}
	c.enqueue(call, p, head, rest)
	return len(data), nil
}

// Exchange sends a request, and reads its reply. No other may be pending on the pipe.
func (p *Pipe) Exchange(request Packet) (reply Packet, err error) {
	if _, err := p.Write(request); err != nil {
		return nil, err
	}
	return readPacket(p, nil, func(Packet) {})
}

// Close fails the call's requests.
func (p *Pipe) Close() error {
	p.call.conn.mu.Lock()
	defer p.call.conn.mu.Unlock()
	p.call.closePipes()
	return nil
}

func (p *Pipe) deliver(request byte, reply Packet) {
	if p.call.inspect(request, reply) != nil {
		p.Close()
		return
	}
	_, _ = p.writer.Write(reply) // the call may have ended
}
