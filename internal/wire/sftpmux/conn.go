// Package sftpmux lets many calls share one SFTP channel, each as if it had the channel to itself.
//
// pkg/sftp takes no context, so its requests can be interrupted only by closing what it reads from. Here each [Call]
// has a [Pipe] of its own to close. A [Conn] renumbers the requests, routes the replies, and closes the files that a call leaves open.
//
// It may assume that every reply to a pipe is read promptly, as pkg/sftp does.
package sftpmux

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	protocolVersion = 3
	// maxOutgoing is how many bytes may wait to be sent before a call's writes block.
	maxOutgoing = 128 << 10
)

var errUnexpectedReply = errors.New("the server sent an unexpected reply")

// Conn is one SFTP channel. It is safe for concurrent use.
type Conn struct {
	channel io.ReadWriteCloser
	// version is the server's first reply, which lists its extensions.
	version      Packet
	stallTimeout time.Duration

	// mu guards the rest, and every call and request. hasOutgoing wakes the goroutine that writes, and hasRoom the calls.
	mu                   sync.Mutex
	hasOutgoing, hasRoom sync.Cond
	outgoing             []byte
	pending              []*request // oldest first
	lastID               uint32
	// calls has those that are open, and those that have ended with requests pending. joins counts all so far.
	calls  map[*Call]struct{}
	joins  int
	isLost bool
	// heard is when something last arrived, and roundTrip the shortest wait for a reply so far.
	heard     time.Time
	roundTrip time.Duration
	// watchdog is nil unless it is set to run extendWaits.
	watchdog *time.Timer
}

// request is one that awaits its reply.
type request struct {
	call *Call
	// pipe is nil if no one wants the reply.
	pipe *Pipe
	kind byte
	// id is the one that the server sees, and ownID the one that the call gave.
	id, ownID uint32
	sent      time.Time
	// isOvertaken says that the server has answered a later request of another call.
	isOvertaken bool
}

// Start agrees on the protocol's version over channel, and serves calls until that fails or is closed.
// Closing channel must interrupt its reads and writes.
func Start(channel io.ReadWriteCloser, stallTimeout time.Duration) (*Conn, error) {
	c := &Conn{channel: channel, stallTimeout: stallTimeout, calls: map[*Call]struct{}{}}
	c.hasOutgoing.L, c.hasRoom.L = &c.mu, &c.mu
	hello, began := NewPacket(Init, nil), time.Now()
	hello.setID(protocolVersion)
	if _, err := channel.Write(hello); err != nil {
		return nil, err
	}
	version, err := readPacket(channel, nil, c.notePart)
	if err != nil {
		return nil, err
	}
	if version.Type() != Version || version.id() != protocolVersion {
		return nil, errUnexpectedReply
	}
	c.version, c.roundTrip = version, time.Since(began)
	go c.writeRequests()
	go c.readReplies()
	return c, nil
}

// Close closes the channel, and fails the requests of every call.
func (c *Conn) Close() {
	c.mu.Lock()
	wasLost := c.isLost
	c.isLost, c.pending = true, nil
	for call := range c.calls {
		call.closePipes()
		c.forget(call)
	}
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
	c.hasOutgoing.Signal()
	c.mu.Unlock()
	if !wasLost {
		c.channel.Close()
	}
}

// IsLost reports that the channel has failed, or is closed.
func (c *Conn) IsLost() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isLost
}

// Handles returns how many files and folders are open.
func (c *Conn) Handles() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for call := range c.calls {
		n += len(call.handles)
	}
	return n
}

// enqueue gives a request an id, and has it sent. Its bytes are head and then rest.
func (c *Conn) enqueue(call *Call, pipe *Pipe, head Packet, rest []byte) {
	c.lastID++
	c.pending = append(c.pending, &request{call: call, pipe: pipe, kind: head.Type(), id: c.lastID, ownID: head.id(), sent: time.Now()})
	call.pending++
	start := len(c.outgoing)
	c.outgoing = append(append(c.outgoing, head...), rest...)
	Packet(c.outgoing[start:]).setID(c.lastID)
	c.hasOutgoing.Signal()
	c.startWatchdog()
}

// writeRequests sends all that is waiting in one write, which saves SSH packets and system calls.
func (c *Conn) writeRequests() {
	defer c.Close()
	for batch := c.takeOutgoing(nil); batch != nil; batch = c.takeOutgoing(batch) {
		if _, err := c.channel.Write(batch); err != nil {
			return
		}
	}
}

// takeOutgoing waits for requests, and swaps them for a spare buffer. It returns nil once the channel is lost.
func (c *Conn) takeOutgoing(spare []byte) (batch []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.outgoing) == 0 && !c.isLost {
		c.hasOutgoing.Wait()
	}
	if c.isLost {
		return nil
	}
	batch, c.outgoing = c.outgoing, spare[:0]
	c.hasRoom.Broadcast()
	return batch
}

func (c *Conn) readReplies() {
	defer c.Close()
	var reply Packet
	for {
		var err error
		if reply, err = readPacket(c.channel, reply, c.notePart); err != nil {
			return
		}
		r := c.settle(reply)
		if r == nil {
			return
		}
		if r.pipe != nil {
			reply.setID(r.ownID)
			r.pipe.deliver(r.kind, reply)
		}
	}
}

// find returns the position of the request that reply answers, or -1.
func (c *Conn) find(reply Packet) int {
	return slices.IndexFunc(c.pending, func(r *request) bool { return r.id == reply.id() })
}

// settle records a reply, and returns its request, or nil if there is none.
func (c *Conn) settle(reply Packet) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.find(reply)
	if at < 0 {
		return nil
	}
	r := c.pending[at]
	for _, earlier := range c.pending[:at] {
		earlier.isOvertaken = earlier.isOvertaken || earlier.call != r.call
	}
	c.pending = slices.Delete(c.pending, at, at+1)
	c.noteProgress(r.call, reply)
	c.roundTrip = min(c.roundTrip, c.heard.Sub(r.sent))
	r.call.pending--
	if reply.Type() == Handle && reply.handle() != "" {
		r.call.handles = append(r.call.handles, reply.handle())
	}
	if r.call.hasEnded {
		c.cleanUp(r.call)
	}
	return r
}

// cleanUp closes the files of a call that has ended, once the server has answered all its requests. It then forgets the call.
func (c *Conn) cleanUp(call *Call) {
	if call.pending > 0 || c.isLost {
		return
	}
	for _, handle := range call.handles {
		c.enqueue(call, nil, NewPacket(Close, []byte(handle)), nil)
	}
	if call.handles = nil; call.pending == 0 {
		c.forget(call)
	}
}

func (c *Conn) forget(call *Call) {
	delete(c.calls, call)
	close(call.gone)
}
