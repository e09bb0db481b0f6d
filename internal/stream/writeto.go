package stream

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
)

// maxSplice is the most that the kernel is asked to copy in one go.
const maxSplice = 4 << 20

var errStop = errors.New("the stream needs no more of this body")

// WriteTo implements [io.WriterTo]. It writes in large blocks, and lets a body
// that can do better, such as a file or a bare socket, do the copying. Errors
// from w match [fault.ErrLocal].
func (s *Stream) WriteTo(w io.Writer) (int64, error) {
	if s.kept != nil {
		return s.writeKept(w)
	}
	c := &copier{stream: s, w: w, small: smallBlocks.Get().(*[smallBlock]byte)}
	defer func() {
		smallBlocks.Put(c.small)
		s.source.Blocks.giveBack(c.large)
	}()
	for s.ready() {
		ex := s.body.exchange.Load()
		body, canWrite := ex.Body.(io.WriterTo)
		isUnlimited := s.source.Rate == nil && s.source.MaxSize == 0
		if canWrite && isUnlimited {
			s.body.err = cmp.Or(ex.WriteBodyTo(body, c), io.EOF)
		} else {
			c.copyBatch()
		}
	}
	return c.written, s.Err()
}

// copier copies a stream's bytes to a writer, and keeps the stream's position up to date.
type copier struct {
	stream  *Stream
	w       io.Writer
	written int64
	sizer   batchSizer
	small   *[smallBlock]byte
	large   *[largeBlock]byte
}

// bufferProvider is a writer that may have memory of its own for the bytes that it gets next.
type bufferProvider interface{ Room() []byte }

// buffer returns where to gather the next bytes.
func (c *copier) buffer() []byte {
	if w, ok := c.w.(bufferProvider); ok && len(w.Room()) > 0 {
		return w.Room()
	}
	if c.large == nil && c.sizer.batch >= smallBlock {
		c.large = c.stream.source.Blocks.borrow()
	}
	if c.large != nil {
		return c.large[:]
	}
	return c.small[:]
}

// copyBatch gathers one batch and writes it.
func (c *copier) copyBatch() {
	s, buffer := c.stream, c.buffer()
	var n int
	for {
		more, err := s.read(buffer[n:])
		n += more
		isFull := int64(n) >= min(c.sizer.batch, int64(len(buffer)))
		if ended := err != nil || s.body.err != nil; ended || isFull {
			break
		}
	}
	c.sizer.update(int64(n), largeBlock)
	c.emit(buffer[:n])
}

// emit writes p out. A failure ends the stream.
func (c *copier) emit(p []byte) {
	if len(p) == 0 {
		return
	}
	n, err := c.w.Write(p)
	c.wrote(int64(n))
	if err != nil {
		c.stream.err = fault.Local(err)
	}
}

func (c *copier) wrote(n int64) {
	c.written += n
	c.stream.deliver(n)
}

// accept returns how many of n bytes from the body the stream can take.
func (c *copier) accept(n int64) int64 {
	s := c.stream
	switch {
	case s.err != nil:
		return 0
	case s.ctx.Err() != nil:
		s.err = s.ctx.Err()
		return 0
	case s.pos == s.Stamp.Size:
		s.err = errOverrun(s.Stamp.Size)
		return 0
	}
	return s.allow(n)
}

// advance accounts for n bytes that came from the body.
func (c *copier) advance(n int64) {
	c.stream.body.offset += n
	if err := c.stream.advance(n); err != nil {
		c.stream.err = err
	}
}

// Write takes bytes from a body that is writing itself.
func (c *copier) Write(p []byte) (int, error) {
	ex := c.stream.body.exchange.Load()
	ex.StopStallTimer()
	defer ex.StartStallTimer()
	for done := 0; done < len(p); {
		n := int(c.accept(int64(len(p) - done)))
		if n == 0 {
			return done, errStop
		}
		c.advance(int64(n))
		c.emit(p[done : done+n])
		done += n
	}
	return len(p), nil
}

// ReadFrom takes bytes from a body's own file or socket. Into a regular file,
// and while they come quickly, they go by copy_file_range or splice.
func (c *copier) ReadFrom(r io.Reader) (total int64, err error) {
	s, file := c.stream, regularFile(c.w)
	for err == nil {
		var n int64
		worthSplicing := c.sizer.batch >= smallBlock && s.pos < s.end
		if file != nil && worthSplicing {
			n, err = c.splice(file, r)
		} else {
			n, err = c.copyOnce(r)
		}
		total += n
		c.sizer.update(n, maxSplice)
	}
	if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return total, nil
	}
	return total, err
}

// copyOnce reads once from r, and writes that out.
func (c *copier) copyOnce(r io.Reader) (int64, error) {
	buffer := c.buffer()
	n, err := r.Read(buffer)
	if n, err := c.Write(buffer[:n]); err != nil {
		return int64(n), err
	}
	return int64(n), err
}

// localSource is a reader that gives up its file, since the kernel needs that itself.
type localSource interface{ BareFile() (*os.File, error) }

func (c *copier) splice(file *os.File, r io.Reader) (int64, error) {
	want := c.accept(c.sizer.batch)
	if want == 0 {
		return 0, errStop
	}
	if local, ok := r.(localSource); ok {
		source, err := local.BareFile()
		if err != nil {
			return 0, err
		}
		r = source
	}
	n, err := io.CopyN(file, r, want)
	c.stream.body.exchange.Load().StartStallTimer()
	c.advance(n)
	c.wrote(n)
	// The kernel gives one error for both ends, and os blames the file.
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		isDiskFailure := fault.IsAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.EROFS)
		if isDiskFailure {
			c.stream.err = fault.Local(err)
		}
		err = pathErr.Err
	}
	return n, err
}

func regularFile(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && filekind.IsFile(info) {
			return file
		}
	}
	return nil
}

const (
	smallBlock = 32 << 10
	largeBlock = 512 << 10

	// maxLargeBlocks bounds a client's memory, however many streams are open.
	maxLargeBlocks = 24

	// MaxAhead is the most that a client holds ahead of all its readers.
	MaxAhead = 54 << 20

	// batchTime is how long bytes may wait to be written.
	batchTime = 50 * time.Millisecond
)

var (
	smallBlocks = sync.Pool{New: func() any { return new([smallBlock]byte) }}
	largeBlocks = sync.Pool{New: func() any { return new([largeBlock]byte) }}
)

// Blocks limits the memory that a client's streams hold: large buffers, and bytes that are
// fetched ahead of their readers. The zero value works.
type Blocks struct {
	lent  atomic.Int32
	ahead atomic.Int64
}

// ReserveAhead reports whether n more bytes may be fetched ahead. If so, ReleaseAhead must follow.
func (b *Blocks) ReserveAhead(n int64) bool {
	if b.ahead.Add(n) > MaxAhead {
		b.ahead.Add(-n)
		return false
	}
	return true
}

// ReleaseAhead undoes ReserveAhead.
func (b *Blocks) ReleaseAhead(n int64) { b.ahead.Add(-n) }

// borrow returns a large buffer, or nil if all are in use.
func (b *Blocks) borrow() *[largeBlock]byte {
	if b.lent.Add(1) > maxLargeBlocks {
		b.lent.Add(-1)
		return nil
	}
	return largeBlocks.Get().(*[largeBlock]byte)
}

func (b *Blocks) giveBack(block *[largeBlock]byte) {
	if block != nil {
		largeBlocks.Put(block)
		b.lent.Add(-1)
	}
}

// batchSizer chooses how many bytes to gather for each write. Large writes are much
// cheaper, but gathered bytes are neither saved nor seen while a connection
// hangs, so it gathers only what has lately been arriving quickly.
type batchSizer struct {
	batch, total int64
	since        time.Time
}

// update takes the n bytes that have just been moved, and sets the next batch, of at most limit.
func (p *batchSizer) update(n, limit int64) {
	now := time.Now()
	p.total += n
	if now.Sub(p.since) < batchTime {
		p.batch = min(2*max(n, p.batch), p.total/16, limit)
	} else {
		p.batch /= 4
	}
	p.since = now
}
