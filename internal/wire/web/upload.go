package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Put stores a file with one PUT. It asks whether the body is welcome before it
// sends any. Otherwise a small one would vanish into the socket, and a server
// that never read it could pass for one that stored it. It sets the
// message's Method, Amend and Repeat.
func (c *Client) Put(ctx context.Context, req *schemes.UploadRequest, m Message) error {
	if req.Size == 0 {
		// No transport will read this body, and its end may hold an error.
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return err
		}
	}
	body := &countedBody{Reader: req.Body}
	asks := req.Size != 0 && !c.expectRefused.Load()
	m.Repeat = false
	put, head := m, m
	head.Header = nil // it has the upload's conditions
	put.Method, head.Method = http.MethodPut, http.MethodHead
	if source, ok := req.Body.(replayable); ok {
		put.onWithheldLogin = source.KeepForReplay
	}
	put.Amend = func(r *http.Request) {
		r.ContentLength = req.Size
		if mediaType := InheritedType(req); mediaType != "" {
			r.Header.Set("Content-Type", mediaType)
		}
		if req.Size != 0 {
			r.Body = io.NopCloser(body)
		}
		if asks {
			r.Header.Set("Expect", "100-continue")
		}
	}
	resp, err := c.Do(httptrace.WithClientTrace(ctx, body.trace()), &req.Request, put)
	switch {
	case asks && HasStatus(err, http.StatusExpectationFailed):
		c.expectRefused.Store(true)
		return fault.Mark(fault.ErrAskAgain, err)
	case err == nil:
		Discard(resp)
		return c.checkStored(ctx, req, body, head)
	case req.Size < 0 && HasStatus(err, http.StatusLengthRequired, http.StatusNotImplemented, http.StatusBadRequest): // S3 says 501
		return fault.Mark(fault.ErrNeedsLength, fmt.Errorf("%w; the server may take no upload of unknown length", err))
	case req.Size < 0 && body.asked.Load() && fault.IsNetwork(err) && ctx.Err() == nil: // the refusal is lost when a server hangs up on unread bytes
		return fault.Mark(fault.ErrNeedsLength, err)
	}
	return err
}

// replayable is the body that a client gives. A server may read all of it before it asks for a login.
type replayable interface{ KeepForReplay() }

// checkStored finds out a server that reported success, and did not read the body.
func (c *Client) checkStored(ctx context.Context, req *schemes.UploadRequest, body *countedBody, head Message) error {
	var err error
	switch {
	case req.Size != 0 && body.answeredUnread.Load():
		err = &schemes.StatusError{Message: "the server reported success before any byte was sent, so it has not stored the file"}
	case (req.Size < 0 || c.emptied.Load()) && body.count.Load() > 0 && c.isEmptyFile(ctx, &req.Request, head):
		c.emptied.Store(true)
		err = &schemes.StatusError{Message: "the server stored an empty file; it may take no upload of unknown length"}
	}
	if req.Size < 0 {
		return fault.Mark(fault.ErrNeedsLength, err)
	}
	return err
}

// isEmptyFile reports what is left by a server that takes a body in chunks for none.
func (c *Client) isEmptyFile(ctx context.Context, req *schemes.Request, head Message) bool {
	ctx, cancel := context.WithTimeout(ctx, c.env.StallTimeout/4)
	defer cancel()
	req.Alive()
	resp, err := c.Do(ctx, req, head)
	if err != nil {
		return false
	}
	resp.Body.Close()
	isFile := resp.Header.Get("Etag") != "" || resp.Header.Get("Last-Modified") != ""
	return resp.StatusCode == http.StatusOK && isFile && resp.ContentLength == 0
}

// countedBody is read on a goroutine of the transport's.
type countedBody struct {
	io.Reader
	count atomic.Int64
	// asked says that the transport has begun to read, and answeredUnread that the
	// final reply came before that.
	asked, answeredUnread atomic.Bool
}

func (b *countedBody) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotFirstResponseByte: func() { b.answeredUnread.Store(!b.asked.Load()) },
		Got1xxResponse: func(int, textproto.MIMEHeader) error {
			b.answeredUnread.Store(false)
			return nil
		},
	}
}

func (b *countedBody) Read(p []byte) (int, error) {
	b.asked.Store(true)
	n, err := b.Reader.Read(p)
	b.count.Add(int64(n))
	return n, err
}
