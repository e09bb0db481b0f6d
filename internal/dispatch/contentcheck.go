package dispatch

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// ContentCheck returns an error if a response is not the file, as a login page is not.
// It goes by the description and the start of the body.
type ContentCheck func(info schemes.Info, body io.Reader) error

// CheckContent applies the transfer's content check to a body that has been read already.
func (t *Transfer) CheckContent(info schemes.Info, body io.Reader) error {
	if !t.checker.appliesTo(info) {
		return nil
	}
	return t.access.ContentCheck(info, body)
}

// contentChecker applies [Access.ContentCheck] to the responses of a transfer.
type contentChecker struct {
	*scope
	// warning is the check's error, where a checksum let the transfer go on.
	warning atomic.Pointer[error]
}

func (c *contentChecker) appliesTo(info schemes.Info) bool {
	isStoredObject := c.dispatcher.HasKeys(c.URL) && info.Version != "" // whatever it holds, it is the file
	return c.access.ContentCheck != nil && !isStoredObject
}

// check applies the check to a response that starts at byte 0, and leaves the body as if nothing had been read.
func (c *contentChecker) check(ex *Exchange) error {
	if ex.Offset > 0 || !c.appliesTo(ex.Info) {
		return nil
	}
	body := &peekedBody{ReadCloser: ex.Body, peeking: true}
	err := c.access.ContentCheck(ex.Info, body)
	body.peeking = false
	if body.start.Len() > 0 || body.err != nil {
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
	start   bytes.Buffer
	err     error
}

func (b *peekedBody) Read(p []byte) (n int, err error) {
	if !b.peeking && b.start.Len() > 0 {
		return b.start.Read(p)
	}
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.ReadCloser.Read(p)
	if b.peeking {
		b.start.Write(p[:n])
	}
	return n, b.err
}
