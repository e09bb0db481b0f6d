package sftp

import (
	"errors"
	"fmt"
	"io"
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
)

var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// chunk is one read, which may still be under way.
type chunk struct {
	buffer *[chunkSize]byte
	unread []byte
	err    error
	done   chan struct{}
}

// body reads ahead, since each read takes a round trip. The library's own
// WriteTo does so too, but cannot stop at an offset.
type body struct {
	session *session
	file    *sftp.File
	opened  fs.FileInfo

	next, end int64 // of what is yet to be asked for
	queue     []*chunk
	window    int
	err       error

	reading atomic.Int32
	closing sync.Once
}

func newBody(s *session, file *sftp.File, opened fs.FileInfo, req *schemes.Request) *body {
	b := &body{session: s, file: file, opened: opened, next: req.Offset, end: math.MaxInt64, window: 2}
	if opened.Mode().IsRegular() {
		b.end = opened.Size()
	}
	if req.Length > 0 {
		b.end = min(b.end, req.Offset+req.Length)
	}
	return b
}

func (b *body) Read(p []byte) (int, error) {
	b.reading.Add(1)
	defer b.reading.Add(-1)
	for b.err == nil {
		for len(b.queue) < b.window && b.next < b.end {
			b.queue = append(b.queue, b.ask())
		}
		if len(b.queue) == 0 {
			b.finish(io.EOF)
			break
		}
		c := b.queue[0]
		if <-c.done; len(c.unread) > 0 {
			n := copy(p, c.unread)
			c.unread = c.unread[n:]
			return n, nil
		}
		buffers.Put(c.buffer)
		if b.queue, b.window = b.queue[1:], min(b.window+1, maxAhead); c.err != nil {
			b.finish(c.err)
		}
	}
	return 0, b.err
}

func (b *body) ask() *chunk {
	c := &chunk{buffer: buffers.Get().(*[chunkSize]byte), done: make(chan struct{})}
	offset, length := b.next, min(chunkSize, b.end-b.next)
	b.next += length
	b.reading.Add(1)
	go func() {
		defer close(c.done)
		defer b.reading.Add(-1)
		n, err := b.file.ReadAt(c.buffer[:length], offset)
		c.unread, c.err = c.buffer[:n], err
	}()
	return c
}

// finish checks at the end that the open file is as it was described, which
// also shows that the end was not the connection's.
func (b *body) finish(err error) {
	if errors.Is(err, io.EOF) {
		var now fs.FileInfo
		if now, err = b.file.Stat(); err == nil && now.Mode().IsRegular() && (now.Size() != b.opened.Size() || !now.ModTime().Equal(b.opened.ModTime())) {
			err = fmt.Errorf("%w while it was being read", schemes.ErrChanged)
		}
	}
	var lost bool
	if lost, b.err = explain(err); lost {
		b.session.socket.Close()
	} else if err == nil {
		b.err = io.EOF
	}
}

// Close keeps the session only if no read is under way on it.
func (b *body) Close() error {
	b.closing.Do(func() { b.session.release(b.reading.Load() > 0 || b.file.Close() != nil) })
	return nil
}
