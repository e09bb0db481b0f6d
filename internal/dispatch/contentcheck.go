package dispatch

import (
	"io"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// ContentCheck looks at the responses that have a header, as those of web servers do.
type ContentCheck interface {
	// Check returns an error if a response is not the file, as a login page is not.
	// It goes by the description and the start of the body.
	Check(info schemes.Info, body io.Reader) error
}

// CheckContent applies the transfer's content check to a body that has been read already.
func (t *Transfer) CheckContent(info schemes.Info, body io.Reader) error {
	if !t.checker.appliesTo(info) {
		return nil
	}
	return t.access.ContentCheck.Check(info, body)
}

// contentChecker applies [Access.ContentCheck] to the responses of a transfer.
type contentChecker struct {
	*scope
	// warning is the check's error, where a checksum let the transfer go on.
	warning atomic.Pointer[error]
}

func (c *contentChecker) appliesTo(info schemes.Info) bool {
	if c.access.ContentCheck == nil || info.Header == nil {
		return false
	}
	isStoredObject := c.dispatcher.HasKeys(c.URL) && info.Version != "" // whatever it holds, it is the file
	return !isStoredObject
}

// check applies the check to a response that starts at byte 0, and leaves the body as if nothing had been read.
func (c *contentChecker) check(ex *Exchange) error {
	if ex.Offset > 0 || !c.appliesTo(ex.Info) {
		return nil
	}
	body := &peekedBody{ReadCloser: ex.Body, peeking: true}
	body.start = body.firstByte[:0]
	err := c.access.ContentCheck.Check(ex.Info, body)
	body.peeking = false
	if len(body.start) > 0 || body.err != nil {
		ex.Body = body
	}
	switch {
	case err == nil:
		return nil
	case c.access.HasChecksum():
		c.warning.Store(new(ex.secrets().Hide(err)))
		return nil
	case LedToFolder(c.URL, ex.Info):
		return schemes.ErrIsDir
	}
	return err
}

// peekedBody returns again the bytes, and any error, that were read while peeking was set. The rest of the body follows.
type peekedBody struct {
	io.ReadCloser
	peeking bool
	start   []byte
	err     error
	// firstByte is the room for start while that is all the check has needed.
	firstByte [1]byte
}

func (b *peekedBody) Read(p []byte) (n int, err error) {
	if !b.peeking && len(b.start) > 0 {
		n = copy(p, b.start)
		b.start = b.start[n:]
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.ReadCloser.Read(p)
	if b.peeking {
		b.start = append(b.start, p[:n]...)
	}
	return n, b.err
}
