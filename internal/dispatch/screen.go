package dispatch

import (
	"bytes"
	"io"

	"github.com/fetch/fetch/schemes"
)

// Screen judges a response by its description and the start of its body.
type ContentCheck func(info schemes.Info, body io.Reader) error

// Screen applies the transfer's screen to a body that has been read already.
func (t *Transfer) CheckContent(info schemes.Info, body io.Reader) error {
	if !t.screens(info) {
		return nil
	}
	return t.access.Screen(info, body)
}

func (t *Transfer) screens(info schemes.Info) bool {
	isStoredObject := t.dispatcher.HasKeys(t.URL) && info.Version != "" // whatever it holds, it is the file
	return t.access.Screen != nil && !isStoredObject
}

// screen leaves the body as if nothing had been read.
func (t *Transfer) screen(ex *Exchange) error {
	if ex.Offset > 0 || !t.screens(ex.Info) {
		return nil
	}
	body := &replayed{ReadCloser: ex.Body, recording: true}
	err := t.access.Screen(ex.Info, body)
	body.recording = false
	if body.start.Len() > 0 || body.err != nil {
		ex.Body = body
	}
	switch {
	case err == nil:
		return nil
	case t.access.ScreenAdvises:
		t.objection.Store(new(ex.secrets().Hide(err)))
		return nil
	case LedToFolder(t.URL, ex.Info):
		return schemes.ErrIsDir
	}
	return err
}

// replayed gives again what was read while it was recording, and how that ended.
type replayed struct {
	io.ReadCloser
	recording bool
	start     bytes.Buffer
	err       error
}

func (r *replayed) Read(p []byte) (n int, err error) {
	if !r.recording && r.start.Len() > 0 {
		return r.start.Read(p)
	}
	if r.err != nil {
		return 0, r.err
	}
	n, r.err = r.ReadCloser.Read(p)
	if r.recording {
		r.start.Write(p[:n])
	}
	return n, r.err
}
