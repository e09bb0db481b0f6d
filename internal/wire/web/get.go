package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Get opens the bytes that req asks for, and retries within its budget. It sets
// the message's Method, Amend and Repeat.
func (c *Client) Get(ctx context.Context, req *schemes.Request, get Message) (*schemes.Response, error) {
	ranged := max(req.Offset, req.Length, req.Last) > 0
	get.Method, get.Amend, get.Repeat = http.MethodGet, nil, true
	if ranged {
		get.Amend = func(r *http.Request) { askForRange(r, req) }
	}
	resp, err := c.Do(ctx, req, get)
	if err == nil && ignoresIfRange(resp, req) {
		resp.Body.Close()
		get.Amend = func(r *http.Request) {
			if ranged {
				askForRange(r, req)
			}
			r.Header.Del("If-Range")
		}
		resp, err = c.Do(ctx, req, get)
	}
	if !ranged && mayDependOnRange(err, req) {
		get.Amend = toggleRange
		resp, err = c.Do(ctx, req, get)
	}
	if err != nil {
		return nil, err
	}
	return toResponse(resp, ranged)
}

// mayDependOnRange reports whether a request for a whole file may have been refused because of its Range field, as
// happens with an empty file, or for lacking one, as happens with some media servers.
func mayDependOnRange(err error, req *schemes.Request) bool {
	if req.Header.Get("Range") != "" {
		return errors.Is(err, errors.ErrUnsupported)
	}
	return fault.HasStatus(err, http.StatusRequestedRangeNotSatisfiable)
}

// toggleRange removes the Range field or, if there is none, adds one for the whole file.
func toggleRange(r *http.Request) {
	if r.Header.Get("Range") != "" {
		r.Header.Del("Range")
	} else {
		r.Header.Set("Range", rangeHeader(0, 0))
	}
}

func askForRange(r *http.Request, req *schemes.Request) {
	if req.Last > 0 {
		r.Header.Set("Range", fmt.Sprintf("bytes=-%d", req.Last))
		return
	}
	r.Header.Set("Range", rangeHeader(req.Offset, req.Length))
	isETag := strings.HasSuffix(req.Version, `"`)
	if isETag {
		r.Header.Set("If-Range", req.Version)
	}
}

// ignoresIfRange reports whether the server sent the whole file although If-Range had its current ETag. Some never
// match one.
func ignoresIfRange(resp *http.Response, req *schemes.Request) bool {
	sentWhole := req.Version != "" && resp.StatusCode == http.StatusOK && resp.Request.Header.Get("If-Range") != ""
	return sentWhole && resp.Header.Get("Etag") == req.Version && acceptsRanges(resp)
}

func rangeHeader(offset, length int64) string {
	if length == 0 {
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}
