package sftp

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/fetch/fetch/schemes"
)

// endCheck is the requests that follow a body's last read, to prove its end and that the file has not changed.
type endCheck struct {
	// beyond is a read at the announced end, or nil.
	beyond *chunk
	// now and err are the answer about the file's attributes, once done is closed.
	now  fs.FileInfo
	err  error
	done chan struct{}
}

// startCheck sends the requests, which share a round trip. hasAllBytes says that no read has met the file's end.
func (b *body) startCheck(hasAllBytes bool) {
	check := &endCheck{done: make(chan struct{})}
	if hasAllBytes && b.end == b.size {
		check.beyond = b.startRead(b.size, 1)
	}
	b.check = check
	b.reading.Add(1)
	b.session.requests.startInOrder(func() {
		defer close(check.done)
		defer b.reading.Add(-1)
		check.now, check.err = b.session.statOpenFile(b.file)
	})
}

// awaitCheck returns the file's present attributes, from a new session if this one is lost. They are nil if the
// server no longer gives them, which does not make the bytes wrong.
func (b *body) awaitCheck() (now fs.FileInfo, beyond *chunk) {
	<-b.check.done
	if beyond = b.check.beyond; beyond != nil {
		<-beyond.done
	}
	if !isLost(b.check.err) || b.ctx.Err() != nil {
		return b.check.now, beyond
	}
	_ = b.explain(b.check.err) // for its backing off, since some gateways hang up at FSTAT
	b.session.release()
	_ = b.session.pool.run(b.ctx, b.request, need{}, func(s *session, name string) (err error) {
		now, err = s.client.Stat(name)
		return err
	})
	return now, beyond
}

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
	// Wait for the reads in flight, so that the connection can be reused.
	for _, c := range b.queue {
		<-c.done
	}
	if b.check == nil || last.err != nil {
		b.startCheck(last.err == nil)
	}
	now, beyond := b.awaitCheck()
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
