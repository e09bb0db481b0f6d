package sftp

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/fetch/fetch/schemes"
)

// finalError returns the error that ends a body, given its last chunk. That is io.EOF only if the end is proven,
// and nothing shows that the file has changed.
func (b *body) finalError(last *chunk) error {
	gaveNoBytes := last.offset == 0 && len(last.unread) == 0
	wasRefusedAtOnce := gaveNoBytes && deniesFile(last.err)
	if b.mayBeFolder && wasRefusedAtOnce {
		return schemes.ErrIsDir
	}
	if last.err != nil && !isEnd(last.err) {
		return b.explain(last.err)
	}
	// Wait for the reads in flight, so that the session can be reused.
	for _, c := range b.queue {
		<-c.done
	}
	var beyond *chunk
	if last.err == nil && b.end == b.size {
		beyond = b.startRead(b.size, 1) // it shares a round trip with statAgain
	}
	now := b.statAgain()
	if beyond != nil {
		<-beyond.done
		defer buffers.Put(beyond.buffer)
	}
	switch {
	case now != nil && b.showsChange(now, last):
		return fmt.Errorf("%w while it was being read", schemes.ErrChanged)
	case beyond == nil:
	case len(beyond.unread) > 0:
		return fmt.Errorf("%w: it has more than the %d bytes that the server announced", schemes.ErrChanged, b.size)
	case !isEnd(beyond.err) && !isRefusal(beyond.err): // some gateways refuse a read past the end
		return b.explain(beyond.err)
	}
	return io.EOF
}

// showsChange reports whether the file's present attributes disagree with what has been read.
func (b *body) showsChange(now fs.FileInfo, last *chunk) bool {
	if b.opened != nil && differs(b.opened, now) {
		return true
	}
	// A server that gave no size at first may give one now.
	endedWithoutSize := b.size < 0 && isEnd(last.err)
	isLonger := now.Mode().IsRegular() && now.Size() > last.offset+int64(len(last.unread))
	return endedWithoutSize && isLonger
}

// statAgain returns the file's present attributes, from a new session if this one is lost. It returns nil if the
// server no longer gives them, which does not make the bytes wrong.
func (b *body) statAgain() fs.FileInfo {
	now, err := b.session.statOpenFile(b.file)
	if !isLost(err) || b.ctx.Err() != nil {
		return now
	}
	b.session.socket.Close()
	_ = b.session.pool.run(b.ctx, b.request, func(s *session, name string) error {
		now, err = s.client.Stat(name)
		return err
	})
	return now
}

// explain converts the failure of a read for the caller, and closes the session if its connection is lost.
func (b *body) explain(err error) error {
	b.session.refusals.report(err)
	lost, err := explain(err)
	if lost {
		b.session.socket.Close()
	}
	return err
}
