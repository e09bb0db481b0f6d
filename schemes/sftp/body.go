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
	// A server may answer a read with less, and ReadAt then asks for the rest.
	chunkSize = 128 << 10
	// This many chunks fill SSH's window.
	maxAhead = 16
	// Every server takes a read or a write of this size.
	safeSize = 32 << 10
)

var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// chunk is one read, which may still be under way.
type chunk struct {
	offset int64
	buffer *[chunkSize]byte
	unread []byte
	err    error
	done   chan struct{}
}

// body reads ahead, since each read takes a round trip. The library's own
// WriteTo does so too, but cannot stop at an offset.
type body struct {
	ctx     context.Context
	cancel  context.CancelFunc
	request *schemes.Request
	session *session
	file    *sftp.File
	opened  fs.FileInfo // nil if the server would not describe the file
	size    int64       // as announced, or -1
	// mayBeFolder says that only reading can tell.
	mayBeFolder bool

	next, end int64 // of what is yet to be asked for
	queue     []*chunk
	window    int
	// careful reads are small and go one at a time, for a server that refused others.
	careful bool
	current *chunk // the one being handed out
	err     error  // what follows it

	reading atomic.Int32
	closing sync.Once
}

// newBody reads a file of unknown size from its start, to the server's EOF.
func newBody(ctx context.Context, s *session, file *sftp.File, opened fs.FileInfo, req *schemes.Request) *body {
	b := &body{request: req, session: s, file: file, opened: opened, size: -1, end: math.MaxInt64, window: 1}
	b.ctx, b.cancel = context.WithCancel(ctx)
	if opened != nil && opened.Mode().IsRegular() && opened.Size() > 0 {
		b.size, b.next, b.end, b.window = opened.Size(), req.Offset, opened.Size(), 2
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
			buffers.Put(b.current.buffer)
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

// advance waits for the next chunk. The last is judged before it is handed out,
// since a reader that has all the bytes it wants does not ask again.
func (b *body) advance() {
	b.askAhead()
	if len(b.queue) == 0 { // it starts at or past the end
		b.err = b.verdict(&chunk{})
		return
	}
	c := b.queue[0]
	<-c.done
	b.queue, b.window = b.queue[1:], min(b.window+1, maxAhead)
	if isRefusal(c.err) && !b.careful {
		b.takeCare(c)
		return
	}
	if c.err != nil || len(b.queue) == 0 && b.next >= b.end {
		b.err = b.verdict(c)
	}
	unproven := c.err == nil && b.err != nil && !isEnd(b.err)
	if unproven || errors.Is(b.err, schemes.ErrChanged) {
		c.unread = nil
	}
	b.current = c
}

// takeCare starts again where a read was refused. A gateway that streams from
// another store may take only the next bytes, and only a few.
func (b *body) takeCare(refused *chunk) {
	for _, c := range b.queue {
		<-c.done
	}
	b.careful, b.queue, b.current = true, nil, refused
	b.next = refused.offset + int64(len(refused.unread))
}

func (b *body) askAhead() {
	window, size := b.window, int64(chunkSize)
	if b.careful {
		window, size = 1, safeSize
	}
	for len(b.queue) < window && b.next < b.end {
		length := min(size, b.end-b.next)
		b.queue = append(b.queue, b.ask(b.next, length))
		b.next += length
	}
}

func (b *body) ask(offset, length int64) *chunk {
	c := &chunk{offset: offset, buffer: buffers.Get().(*[chunkSize]byte), done: make(chan struct{})}
	b.reading.Add(1)
	b.session.requests.inTurn(func() {
		defer close(c.done)
		defer b.reading.Add(-1)
		n, err := b.file.ReadAt(c.buffer[:length], offset)
		c.unread, c.err = c.buffer[:n], err
	})
	return c
}

// Close keeps the session only if no read is under way on it.
func (b *body) Close() error {
	b.cancel()
	b.closing.Do(func() { b.session.release(b.reading.Load() > 0 || b.file.Close() != nil) })
	return nil
}
