package http

import (
	"context"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/fetch/fetch/schemes"
)

const (
	// An unwanted body is read, to keep its connection, only within these bounds.
	drainLimit = 64 << 10
	drainTime  = 250 * time.Millisecond
)

// do sends a request, and returns a response only if its status is a success.
// With repeat set, retryablehttp tries again for as long as the budget allows.
func (h *handler) do(r *http.Request, req *schemes.Request, repeat bool) (*http.Response, error) {
	var wait time.Duration
	var failure error
	withJar := *h.clients.pick(req)
	withJar.Jar = req.Jar
	if req.Jar == nil {
		withJar.Jar = h.env.Jar
	}
	client := retryablehttp.Client{
		HTTPClient:   &withJar,
		RetryMax:     math.MaxInt,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return wait },
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (again bool, _ error) {
			if err != nil {
				failure = transportError(err)
			} else if h.trace(resp, req); resp.StatusCode/100 != 2 {
				failure = statusError(resp, req.URL)
				discard(resp)
			} else {
				return false, nil
			}
			if repeat && ctx.Err() == nil {
				wait, again = req.Retry(failure)
			}
			return again, failure
		},
		// http.Client adds the jar's cookies to the request that it is given.
		PrepareRetry: func(r *http.Request) error {
			r.Header = r.Header.Clone()
			if r.Header["Cookie"] = req.Header["Cookie"]; r.Header["Cookie"] == nil {
				delete(r.Header, "Cookie")
			}
			return nil
		},
	}
	resp, err := client.Do(&retryablehttp.Request{Request: r.WithContext(context.WithValue(r.Context(), urlKey{}, req.URL))})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func discard(resp *http.Response) {
	if resp.ContentLength <= drainLimit {
		timer := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainLimit)
		timer.Stop()
	}
	resp.Body.Close()
}
