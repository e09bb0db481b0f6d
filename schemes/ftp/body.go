package ftp

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"io/fs"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/schemes"
)

// A transfer longer than this repays a round trip to see that its file held still.
const longTransfer = time.Second

// body is a file on its way. The library reports a failed transfer only when
// it is closed, so the body closes it at the end, and gives that verdict in
// place of io.EOF.
type body struct {
	session      *session
	data, socket net.Conn
	interrupt    context.CancelFunc
	// ended says that the session has been handed back, or is about to be.
	ended atomic.Bool
	err   error

	target  target
	info    schemes.Info
	resumed bool
	began   time.Time
}

func newBody(s *session, t target, resp *schemes.Response) io.ReadCloser {
	b := &body{session: s, data: s.data, socket: s.dataSocket, interrupt: s.interrupt,
		target: t, info: resp.Info, resumed: resp.Offset > 0, began: time.Now()}
	if t.ascii && runtime.GOOS != "windows" {
		return &textBody{bufio.NewReader(b), b}
	}
	if s.tls != nil { // only a bare socket gains by WriteTo
		return struct{ io.ReadCloser }{b}
	}
	return b
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.err == nil {
		if n, err = b.data.Read(p); err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			b.err = cmp.Or(b.finish(nil), io.EOF)
		} else if err != nil {
			b.err = b.finish(err)
		}
	}
	return n, b.err
}

// WriteTo hands w the socket itself, so that the kernel can do the copying.
func (b *body) WriteTo(w io.Writer) (n int64, err error) {
	if b.err == nil {
		if n, err = io.Copy(w, b.data); err != nil {
			return n, err
		}
		b.err = cmp.Or(b.finish(nil), io.EOF)
	}
	if b.err == io.EOF { //nolint:errorlint // as above
		return n, nil
	}
	return n, b.err
}

func (b *body) finish(readErr error) error {
	if b.ended.Swap(true) {
		return fs.ErrClosed
	}
	s := b.session
	defer s.release()
	err := s.finishReading(readErr)
	if s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	if err == nil && b.info.Size >= 0 && (b.resumed || time.Since(b.began) > longTransfer) {
		_ = s.control.SetReadDeadline(time.Now().Add(s.control.pipelinePatience))
		defer s.control.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read reports a closed connection
		return s.confirmVersion(b.target, b.info)
	}
	return err
}

// Close never waits for the server. After an early close over TLS, pure-ftpd
// sends no reply and proftpd may drop the session, so it is not kept.
func (b *body) Close() error {
	if b.ended.Swap(true) {
		b.interrupt()
		return nil
	}
	s := b.session
	b.socket.Close()
	s.aborted, s.spent = true, s.spent || s.tls != nil
	s.release()
	return nil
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
