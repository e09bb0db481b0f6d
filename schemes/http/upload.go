package http

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// A smaller upload is sent without first asking whether it is welcome.
const askBeforeUpload = 1 << 20

func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	r := h.newRequest(ctx, http.MethodPut, &req.Request)
	body := &countedBody{Reader: req.Body}
	r.ContentLength = req.Size
	if req.Size != 0 {
		r.Body = io.NopCloser(body)
	} else if _, err := io.Copy(io.Discard, req.Body); err != nil {
		return err
	}
	if req.Size < 0 || req.Size >= askBeforeUpload {
		r.Header.Set("Expect", "100-continue")
	}
	resp, err := h.do(r, &req.Request, false)
	if err != nil {
		return err
	}
	discard(resp)
	if req.Size < 0 && body.count.Load() > 0 && h.isEmptyFile(ctx, &req.Request) {
		return &schemes.StatusError{Message: "the server stored an empty file; it takes no upload of unknown length"}
	}
	return nil
}

// isEmptyFile finds out a server that reported success without reading a body in chunks.
func (h *handler) isEmptyFile(ctx context.Context, req *schemes.Request) bool {
	ctx, cancel := context.WithTimeout(ctx, h.env.StallTimeout/4)
	defer cancel()
	req.Alive()
	resp, err := h.do(h.newRequest(ctx, http.MethodHead, req), req, false)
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
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.count.Add(int64(n))
	return n, err
}
