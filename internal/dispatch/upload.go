package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// Payload is what an upload sends.
type Payload struct {
	Body io.Reader
	// Size is the length of Body, or -1.
	Size int64
	// Rewind, if not nil, returns the body again from its start.
	Rewind func() (io.Reader, error)
	// Sent is told each attempt's running count. It may delay or stop the upload.
	Sent func(total int64, n int) error
}

// Upload stores the payload. It tries again, or follows a redirect, only if the
// payload is untouched or can be rewound.
func (t *Transfer) Upload(ctx context.Context, payload Payload) error {
	body, touched := payload.Body, false
	ex, err := t.run(ctx, Ask{Admission: hostlimit.Paced}, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
		uploader, ok := handler.(schemes.Uploader)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be written to", req.URL.Scheme())
		}
		if touched {
			ex.Unwatch()
			if body, err = payload.Rewind(); err != nil {
				return &final{err}
			}
			ex.Watch()
		}
		source := &sourceReader{payload: &payload, body: body, ex: ex}
		err = uploader.Upload(ctx, &schemes.UploadRequest{Request: *req, Body: source, Size: payload.Size})
		sent, sourceErr := source.detach()
		touched = sent > 0
		switch {
		case sourceErr != nil:
			return &final{sourceErr}
		case err != nil && touched && payload.Rewind == nil:
			return &final{fmt.Errorf("%w (the source cannot be read again)", ex.Explain(err))}
		}
		return err
	})
	if stop, ok := errors.AsType[*final](err); ok {
		return stop.err
	}
	if err == nil {
		ex.Close()
	}
	return err
}

// final hides an error from the retry and redirect loops.
type final struct{ err error }

func (f *final) Error() string { return f.err.Error() }

// sourceReader feeds one attempt. net/http may go on reading a body after the
// request has failed, so the reader is detached before the source is reused.
type sourceReader struct {
	payload *Payload
	body    io.Reader
	ex      *Exchange

	mu       sync.Mutex
	sent     int64
	err      error
	detached bool
}

func (r *sourceReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detached {
		return 0, io.ErrClosedPipe
	}
	// A slow source is no fault of the server's.
	r.ex.Unwatch()
	defer r.ex.Watch()
	n, err := r.body.Read(p)
	r.sent += int64(n)
	size := r.payload.Size
	switch {
	case err != nil && err != io.EOF:
		r.err = err
	case size >= 0 && (r.sent > size || err == io.EOF && r.sent < size):
		r.err = fault.New(schemes.ErrChanged, "the source changed: it was %d bytes long when the upload began", size)
	default:
		r.err = r.payload.Sent(r.sent, n)
	}
	if r.err != nil {
		r.detached = true
		return 0, r.err
	}
	return n, err
}

func (r *sourceReader) detach() (sent int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.detached = true
	return r.sent, r.err
}
