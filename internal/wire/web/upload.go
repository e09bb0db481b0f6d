package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// Put stores a file with one PUT. It asks whether the body is welcome before it
// sends any. Otherwise a small one would vanish into the socket, and a server
// that never read it could pass for one that stored it.
func (c *Client) Put(ctx context.Context, req *schemes.UploadRequest) error {
	if req.Size == 0 {
		// No transport will read this body, and its end may hold an error.
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return err
		}
	}
	body := &countedBody{Reader: req.Body}
	asks := req.Size != 0 && !c.expectRefused.Load()
	put := Message{Method: http.MethodPut, Amend: func(r *http.Request) {
		r.ContentLength = req.Size
		if req.Size != 0 {
			r.Body = io.NopCloser(body)
		}
		if asks {
			r.Header.Set("Expect", "100-continue")
			r.ProtoMajor, r.ProtoMinor = 1, 1 // or net/http would not wait for the answer
		}
	}}
	resp, err := c.Do(httptrace.WithClientTrace(ctx, body.trace()), &req.Request, put)
	if asks && refusesExpect(err) {
		c.expectRefused.Store(true)
		return &schemes.TransientError{Err: err}
	}
	if err != nil {
		return err
	}
	Discard(resp)
	switch {
	case req.Size != 0 && body.answeredUnread.Load():
		return &schemes.StatusError{Message: "the server reported success before any byte was sent, so it has not stored the file"}
	case req.Size < 0 && body.count.Load() > 0 && c.isEmptyFile(ctx, &req.Request):
		return &schemes.StatusError{Message: "the server stored an empty file; it takes no upload of unknown length"}
	}
	return nil
}

func refusesExpect(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code == http.StatusExpectationFailed
}

// isEmptyFile finds out a server that reported success without reading a body in chunks.
func (c *Client) isEmptyFile(ctx context.Context, req *schemes.Request) bool {
	ctx, cancel := context.WithTimeout(ctx, c.env.StallTimeout/4)
	defer cancel()
	req.Alive()
	resp, err := c.Do(ctx, req, Message{Method: http.MethodHead})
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
