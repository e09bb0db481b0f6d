package ftp

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"runtime"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// body reads a download. The library reports a failed transfer only when its response is closed, so body closes
// that at the end of the data, and returns any failure in place of io.EOF.
type body struct {
	session      *session
	data, socket net.Conn
	interrupt    context.CancelFunc
	// mustBeEmpty says that SIZE gave 0, so any byte shows that the file has grown. The client cannot check that,
	// since it takes a size of 0 with data for a size that the handler did not set.
	mustBeEmpty bool
	// ended says that the session has been released, or is about to be.
	ended atomic.Bool
	err   error
}

// newBody returns the body of the download that s has started. Its end or its Close releases s.
func newBody(s *session, t target, size int64) io.ReadCloser {
	b := &body{session: s, data: s.data, socket: s.dataSocket, interrupt: s.interrupt}
	if t.ascii {
		return asText(b)
	}
	b.mustBeEmpty = size == 0
	if s.tls != nil || b.mustBeEmpty { // only a bare socket with data gains by WriteTo
		return struct{ io.ReadCloser }{b}
	}
	return b
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.err == nil {
		if n, err = b.data.Read(p); err != nil {
			b.err = b.finish(err)
		}
	}
	if n > 0 && b.mustBeEmpty {
		return 0, fmt.Errorf("%w: it has more than the 0 bytes that the server announced", schemes.ErrChanged)
	}
	return n, b.err
}

// WriteTo hands w the socket itself, so that the kernel can do the copying.
func (b *body) WriteTo(w io.Writer) (n int64, err error) {
	if b.err == nil {
		if n, err = io.Copy(w, b.data); err != nil {
			return n, err
		}
		b.err = b.finish(io.EOF)
	}
	if b.err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return n, nil
	}
	return n, b.err
}

// finish ends a transfer whose data ended with readErr, and releases the session. It returns io.EOF if the
// transfer succeeded.
func (b *body) finish(readErr error) error {
	if b.ended.Swap(true) {
		return fs.ErrClosed
	}
	s := b.session
	defer s.release()
	if readErr == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		readErr = nil
		s.askPortEarly()
	}
	err := s.finishReading(readErr)
	return cmp.Or(s.ctx.Err(), err, io.EOF)
}

// Close aborts an unfinished transfer, without waiting for the server. A session with TLS is then discarded, since
// pure-ftpd sends no reply and proftpd may drop it.
func (b *body) Close() error {
	if b.ended.Swap(true) {
		b.interrupt()
		return nil
	}
	s := b.session
	b.socket.Close()
	s.aborted, s.unusable = true, s.unusable || s.tls != nil
	s.release()
	return nil
}

// asText converts an ASCII transfer to the line ends of this system.
func asText(body io.ReadCloser) io.ReadCloser {
	if runtime.GOOS == "windows" {
		return body
	}
	return &textBody{bufio.NewReader(body), body}
}

// textBody turns the CRLF of an ASCII transfer into LF.
type textBody struct {
	reader *bufio.Reader
	io.Closer
}

func (t *textBody) Read(p []byte) (n int, err error) {
	for n < len(p) && (n == 0 || t.reader.Buffered() > 0) {
		if p[n], err = t.reader.ReadByte(); err != nil {
			break
		}
		if p[n] == '\r' {
			if next, _ := t.reader.Peek(1); string(next) == "\n" {
				continue
			}
		}
		n++
	}
	return n, err
}
