package web

import (
	"context"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// An unwanted body is read, to keep its connection, only within these bounds.
	drainLimit = 64 << 10
	drainTime  = 250 * time.Millisecond

	// [Hooks.ReadError] gets as much of a body as comes within these bounds.
	errorBodyLimit = 64 << 10
	errorBodyTime  = 2 * time.Second
)

// Do sends a message, and returns a response only if its status is a success.
// The caller closes its body.
func (c *Client) Do(ctx context.Context, req *schemes.Request, m Message) (*http.Response, error) {
	// target is the URL of the attempt in hand, and wait the pause before the next.
	first, target, err := c.newRequest(ctx, req, m)
	if err != nil {
		return nil, err
	}
	var wait time.Duration
	withJar := *c.pools.pick(req, target)
	withJar.Jar = req.Jar
	if req.Jar == nil {
		withJar.Jar = c.env.Jar
	}
	client := retryablehttp.Client{
		HTTPClient:   &withJar,
		RetryMax:     math.MaxInt,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return wait },
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (again bool, failure error) {
			if err != nil {
				failure = transportError(err)
			} else {
				failure = c.judge(resp, req, target)
			}
			if failure != nil && m.Repeat && ctx.Err() == nil {
				wait, again = req.Retry(failure)
			}
			return again, failure
		},
		// A request that was sent holds its signature and the jar's cookies, so
		// each attempt starts anew.
		PrepareRetry: func(r *http.Request) error {
			next, nextTarget, err := c.newRequest(ctx, req, m)
			if err != nil {
				return err
			}
			*r, target = *next, nextTarget
			return nil
		},
	}
	resp, err := client.Do(&retryablehttp.Request{Request: first})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// judge returns nil for a success. Otherwise it closes the body.
func (c *Client) judge(resp *http.Response, req *schemes.Request, target *uri.URL) error {
	c.trace(resp, req, target)
	if resp.StatusCode/100 == 2 {
		return nil
	}
	standard := statusError(resp, target)
	if c.hooks.ReadError == nil {
		Discard(resp)
		return standard
	}
	own := c.hooks.ReadError(resp, readErrorBody(resp), standard)
	if own == nil {
		return standard
	}
	return secretsOf(resp.Request, req, target).Hide(own)
}

func readErrorBody(resp *http.Response) []byte {
	defer resp.Body.Close()
	timer := time.AfterFunc(errorBodyTime, func() { resp.Body.Close() })
	defer timer.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, errorBodyLimit)) // the status stands without it
	return body
}

// Discard closes an unwanted body, and keeps its connection if that is cheap.
func Discard(resp *http.Response) {
	if resp.ContentLength <= drainLimit {
		timer := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainLimit)
		timer.Stop()
	}
	resp.Body.Close()
}
