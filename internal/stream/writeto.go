package stream

import (
	"errors"
	"io"
	"os"
	"syscall"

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
	c := &conduit{stream: s, w: w, small: smallBlocks.Get().(*[smallBlock]byte)}
	defer func() {
		smallBlocks.Put(c.small)
		s.source.Blocks.giveBack(c.large)
	}()
	for s.ready() {
		body, direct := s.exchange.Load().Body.(io.WriterTo)
		if direct && s.source.Rate == nil && s.source.MaxSize == 0 {
			c.drain(body)
		} else {
			c.copyBatch()
		}
	}
	return c.written, s.Err()
}

// conduit carries a stream's bytes to a writer, and keeps the stream's books.
type conduit struct {
	stream  *Stream
	w       io.Writer
	written int64
	pace    pace
	small   *[smallBlock]byte
	large   *[largeBlock]byte
}

// lender is a writer that may have memory of its own for the bytes that it gets next.
type lender interface{ Room() []byte }

// room returns where to gather the next bytes.
func (c *conduit) room() []byte {
	if w, ok := c.w.(lender); ok && len(w.Room()) > 0 {
		return w.Room()
	}
	if c.large == nil && c.pace.batch >= smallBlock {
		c.large = c.stream.source.Blocks.borrow()
	}
	if c.large != nil {
		return c.large[:]
	}
	return c.small[:]
}

// copyBatch gathers one batch and writes it.
func (c *conduit) copyBatch() {
	s, room := c.stream, c.room()
	var n int
	for {
		more, err := s.read(room[n:])
		n += more
		if err != nil || s.bodyErr != nil || int64(n) >= min(c.pace.batch, int64(len(room))) {
			break
		}
	}
	c.pace.moved(int64(n), largeBlock)
	c.emit(room[:n])
}

func (c *conduit) emit(p []byte) {
	if len(p) == 0 {
		return
	}
	n, err := c.w.Write(p)
	c.wrote(int64(n))
	if err != nil {
		c.stream.err = fault.Local(err)
	}
}

func (c *conduit) wrote(n int64) {
	c.written += n
	c.stream.deliver(n)
}

// drain has the body write itself into the conduit.
func (c *conduit) drain(body io.WriterTo) {
	s := c.stream
	err := s.exchange.Load().WriteBodyTo(body, c)
	s.bodyErr = err
	if err == nil {
		s.bodyErr = io.EOF
	}
}

// accept returns how many of n bytes from the body the stream can take.
func (c *conduit) accept(n int64) int64 {
	s := c.stream
	switch {
	case s.err != nil:
		return 0
	case s.ctx.Err() != nil:
		s.err = s.ctx.Err()
		return 0
	case s.pos == s.Stamp.Size:
		s.err = s.overrun()
		return 0
	}
	return s.allow(n)
}

func (c *conduit) took(n int64) {
	c.stream.bodyAt += n
	if err := c.stream.advance(n); err != nil {
		c.stream.err = err
	}
}

// Write takes bytes from a body that is writing itself.
func (c *conduit) Write(p []byte) (int, error) {
	ex := c.stream.exchange.Load()
	ex.StopStallTimer()
	defer ex.StartStallTimer()
	for done := 0; done < len(p); {
		n := int(c.accept(int64(len(p) - done)))
		if n == 0 {
			return done, errStop
		}
		c.took(int64(n))
		c.emit(p[done : done+n])
		done += n
	}
	return len(p), nil
}

// ReadFrom takes bytes from a body's own file or socket. Into a regular file,
// and while they come quickly, they go by copy_file_range or splice.
func (c *conduit) ReadFrom(r io.Reader) (total int64, err error) {
	s, file := c.stream, regularFile(c.w)
	for err == nil {
		var n int64
		if file != nil && c.pace.batch >= smallBlock && s.pos < s.end {
			n, err = c.splice(file, r)
		} else {
			n, err = c.relay(r)
		}
		total += n
		c.pace.moved(n, maxSplice)
	}
	if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return total, nil
	}
	return total, err
}

func (c *conduit) relay(r io.Reader) (int64, error) {
	room := c.room()
	n, err := r.Read(room)
	if n, err := c.Write(room[:n]); err != nil {
		return int64(n), err
	}
	return int64(n), err
}

func (c *conduit) splice(file *os.File, r io.Reader) (int64, error) {
	want := c.accept(c.pace.batch)
	if want == 0 {
		return 0, errStop
	}
	n, err := io.CopyN(file, r, want)
	c.stream.exchange.Load().StartStallTimer()
	c.took(n)
	c.wrote(n)
	// The kernel gives one error for both ends, and os blames the file.
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		if isDiskFailure(err) {
			c.stream.err = fault.Local(err)
		}
		err = pathErr.Err
	}
	return n, err
}

func isDiskFailure(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EFBIG || errno == syscall.EIO || errno == syscall.EROFS
}

func regularFile(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && filekind.IsFile(info) {
			return file
		}
	}
	return nil
}
