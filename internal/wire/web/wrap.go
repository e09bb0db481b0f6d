package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Wrap makes every request pass through the transport that wrap returns. wrap is given the client's own transport.
// Wrap must be called before the client is used.
func (c *Client) Wrap(wrap func(http.RoundTripper) http.RoundTripper) error {
	c.wrapper = wrap(transport{c})
	if c.wrapper == nil {
		return fault.Invalid("the wrapper of the transport returned nil")
	}
	return nil
}

// requestInfo is what the client's transport must know of a request. It passes through a wrapper in the request's
// context.
type requestInfo struct {
	req   *schemes.Request
	route route
	// url is that of the request before the wrapper had it.
	url url.URL
}

type requestInfoKey struct{}

// send sends one request, through the wrapper if there is one.
func (c *Client) send(r *http.Request, req *schemes.Request, via route) (*http.Response, error) {
	if c.wrapper == nil {
		return c.roundTrip(r, req, via)
	}
	ctx := context.WithValue(r.Context(), requestInfoKey{}, requestInfo{req: req, route: via, url: *r.URL})
	resp, err := c.wrapper.RoundTrip(r.WithContext(ctx))
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fault.New(fault.ErrHandler, "the wrapped transport returned neither a response nor an error")
	case resp.Request == nil:
		fillInResponse(resp, r)
	}
	return resp, nil
}

// fillInResponse fills in what a wrapper leaves out of a response that it made itself.
func fillInResponse(resp *http.Response, r *http.Request) {
	resp.Request = r
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	if resp.ContentLength == 0 && resp.Body != nil {
		resp.ContentLength = -1
	}
}

// transport is what a wrapper wraps.
type transport struct{ client *Client }

// RoundTrip sends a request from the wrapper. That may also be one that the wrapper made itself, or directed to
// another server.
func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	s, ok := r.Context().Value(requestInfoKey{}).(requestInfo)
	isSameServer := s.url.Scheme == r.URL.Scheme && s.url.Host == r.URL.Host
	if ok && isSameServer {
		return t.client.roundTrip(r, s.req, s.route)
	}
	target, err := uri.Parse(r.URL.String())
	if err != nil {
		return nil, err
	}
	if !ok {
		s.req = &schemes.Request{Exclusive: true, Alive: func() {}}
	}
	return t.client.roundTrip(r, s.req, t.client.routeTo(target))
}
