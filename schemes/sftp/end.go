package sftp

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/fetch/fetch/schemes"
)

// verdict says how a body ends, given its last chunk. It is io.EOF only if the
// end is proven, and nothing shows that the file has changed.
func (b *body) verdict(last *chunk) error {
	if b.mayBeFolder && last.offset == 0 && len(last.unread) == 0 && deniesFile(last.err) {
		return schemes.ErrIsDir
	}
	if last.err != nil && !isEnd(last.err) {
		return b.explain(last.err)
	}
	// With these answered, the session can be kept.
	for _, c := range b.queue {
		<-c.done
	}
	var beyond *chunk
	if last.err == nil && b.end == b.size {
		beyond = b.ask(b.size, 1) // it shares the second look's round trip
	}
	now := b.lookAgain()
	if beyond != nil {
		<-beyond.done
		defer buffers.Put(beyond.buffer)
	}
	switch {
	case now != nil && b.contradicts(now, last):
		return fmt.Errorf("%w while it was being read", schemes.ErrChanged)
	case beyond == nil:
	case len(beyond.unread) > 0:
		return fmt.Errorf("%w: it has more than the %d bytes that the server announced", schemes.ErrChanged, b.size)
	case !isEnd(beyond.err) && !isRefusal(beyond.err): // some gateways refuse a read past the end
		return b.explain(beyond.err)
	}
	return io.EOF
}

func (b *body) contradicts(now fs.FileInfo, last *chunk) bool {
	if b.opened != nil && differs(b.opened, now) {
		return true
	}
	// A size that was withheld at first may be told now.
	return b.size < 0 && isEnd(last.err) && now.Mode().IsRegular() && now.Size() > last.offset+int64(len(last.unread))
}

// lookAgain returns nil if the server will not describe the file any more,
// which says nothing against the bytes.
func (b *body) lookAgain() fs.FileInfo {
	now, err := b.session.look(b.file)
	if err == nil || isRefusal(err) || b.ctx.Err() != nil {
		return now
	}
	b.session.socket.Close()
	_ = b.session.pool.run(b.ctx, b.request, func(s *session, name string) error {
		now, err = s.client.Stat(name)
		return err
	})
	return now
}

func (b *body) explain(err error) error {
	b.session.refusals.report(err)
	lost, err := explain(err)
	if lost {
		b.session.socket.Close()
	}
	return err
}
