package sftp

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

const (
	// chunkSize is the length of the longest read. A server may answer with less, and ReadAt then asks for the rest.
	chunkSize = 128 << 10
	// safeSize is the length of a read or a write that every server accepts.
	safeSize = 32 << 10
)

// buffers has those of the longest reads.
var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// chunk is one read, which may still be under way.
type chunk struct {
	offset int64
	buffer *[chunkSize]byte // nil unless it is from buffers
	unread []byte
	err    error
	done   chan struct{}
}

func (c *chunk) free() {
	if c.buffer != nil {
		buffers.Put(c.buffer)
	}
}

// body reads a file with several reads in flight, since each takes a round trip. The library's own WriteTo does so
// too, but cannot stop at an offset.
type body struct {
	ctx     context.Context
	cancel  context.CancelFunc
	request *schemes.Request
	session *session
	file    *sftp.File
	opened  fs.FileInfo // nil if the server would not describe the file
	size    int64       // as announced, or -1
	// mayBeFolder says that only a read can show whether it is a file.
	mayBeFolder bool

	next, end int64    // the range that is yet to be requested
	queue     []*chunk // the reads in flight, in order
	window    int64    // how many those may be, if the connection has room
	// serial says that reads are small and go one at a time, since the server refused others.
	serial  bool
	current *chunk    // the one being handed out
	err     error     // what follows it
	check   *endCheck // nil until it is started

	reading atomic.Int32 // counts the reads under way
	closing sync.Once
}

// newBody returns the body of an open file. One of unknown size is read from its start, up to the server's EOF.
func newBody(ctx context.Context, s *session, file *sftp.File, opened fs.FileInfo, req *schemes.Request) *body {
	b := &body{request: req, session: s, file: file, opened: opened, size: -1, end: math.MaxInt64, window: 1}
	b.ctx, b.cancel = context.WithCancel(ctx)
	hasSize := opened != nil && opened.Mode().IsRegular() && opened.Size() > 0
	if hasSize {
		b.size, b.next, b.end, b.window = opened.Size(), req.Offset, opened.Size(), 2
	}
	if hasSize && !req.Paced { // all of it is wanted
		b.window = sshWindow / safeSize
	}
	if req.Length > 0 && req.Length < b.end-req.Offset {
		b.end = req.Offset + req.Length
	}
	return b
}

// peek waits for the first bytes, and leaves them to be read.
func (b *body) peek() error {
	_, err := b.Read(nil)
	return err
}

func (b *body) Read(p []byte) (int, error) {
	b.reading.Add(1)
	defer b.reading.Add(-1)
	for b.current == nil || len(b.current.unread) == 0 {
		if b.current != nil {
			b.current.free()
			b.current = nil
		}
		if b.err != nil {
			return 0, b.err
		}
		b.advance()
	}
	n := copy(p, b.current.unread)
	b.current.unread = b.current.unread[n:]
	return n, nil
}

// advance waits for the next chunk. It checks the end of the file before it hands out the last one, since a reader
// that has all the bytes it wants does not read again.
func (b *body) advance() {
	b.readAhead()
	if len(b.queue) == 0 { // it starts at or past the end
		b.err = b.finalError(&chunk{})
		return
	}
	c := b.queue[0]
	<-c.done
	b.queue, b.window = b.queue[1:], b.window+1
	if isRefusal(c.err) && !b.serial {
		b.restartSerially(c)
		return
	}
	isLast := len(b.queue) == 0 && b.next >= b.end
	if c.err != nil || isLast {
		b.err = b.finalError(c)
	}
	unproven := c.err == nil && b.err != nil && !isEnd(b.err)
	if unproven || errors.Is(b.err, schemes.ErrChanged) {
		c.unread = nil
	}
	b.current = c
}

// restartSerially continues from a refused read, with small reads that go one at a time. A gateway that streams
// from object storage may serve only the next bytes, and only a few.
func (b *body) restartSerially(refused *chunk) {
	for _, c := range b.queue {
		<-c.done
	}
	b.serial, b.queue, b.check, b.current = true, nil, nil, refused
	b.next = refused.offset + int64(len(refused.unread))
}

// readAhead starts reads until the window is full.
func (b *body) readAhead() {
	room := b.session.window()
	size := min(chunkSize, room/safeSize*safeSize)
	window := min(b.window, room/size)
	if b.serial {
		window, size = 1, safeSize
	}
	for int64(len(b.queue)) < window && b.next < b.end {
		length := min(size, b.end-b.next)
		b.queue = append(b.queue, b.startRead(b.next, length))
		b.next += length
	}
	// A longer read may take several requests, of which some would come after the check.
	isOneRead := len(b.queue) == 1 && b.size > 0 && b.size <= safeSize
	if isOneRead && !b.serial && b.session.worksInOrder() {
		b.startCheck(true)
	}
}

// startRead sends a read, and returns the chunk that will get its bytes.
func (b *body) startRead(offset, length int64) *chunk {
	c := &chunk{offset: offset, done: make(chan struct{})}
	var buffer []byte
	if length == chunkSize {
		c.buffer = buffers.Get().(*[chunkSize]byte)
		buffer = c.buffer[:]
	} else {
		buffer = make([]byte, length)
	}
	b.reading.Add(1)
	b.session.requests.startInOrder(func() {
		defer close(c.done)
		defer b.reading.Add(-1)
		n, err := b.file.ReadAt(buffer, offset)
		c.unread, c.err = buffer[:n], err
	})
	return c
}

// Close releases the session. If a read is under way, the connection closes the file once that has ended.
func (b *body) Close() error {
	b.cancel()
	b.closing.Do(func() {
		if b.reading.Load() == 0 {
			b.file.Close()
		}
		b.session.release()
	})
	return nil
}

// explain converts the failure of a read for the caller.
func (b *body) explain(err error) error {
	_, err = b.session.explain(err)
	return err
}
