package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Wrap passes each request, as it goes on the wire, through what wrap makes of the
// client's transport. It must be called before the client is used.
func (c *Client) Wrap(wrap func(http.RoundTripper) http.RoundTripper) error {
	c.wrapper = wrap(transport{c})
	if c.wrapper == nil {
		return fault.Invalid("the wrapper of the transport returned nil")
	}
	return nil
}

// sending is what the transport must know of a request, and a wrapper passes on in its context.
type sending struct {
	req   *schemes.Request
	route route
	// url is that of the request before the wrapper had it.
	url url.URL
}

type sendingKey struct{}

func (c *Client) send(r *http.Request, req *schemes.Request, way route) (*http.Response, error) {
	if c.wrapper == nil {
		return c.roundTrip(r, req, way)
	}
	ctx := context.WithValue(r.Context(), sendingKey{}, sending{req: req, route: way, url: *r.URL})
	resp, err := c.wrapper.RoundTrip(r.WithContext(ctx))
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fault.New(fault.ErrHandler, "the wrapped transport returned neither a response nor an error")
	case resp.Request == nil:
		completeOwn(resp, r)
	}
	return resp, nil
}

// completeOwn fills in what a wrapper leaves out of a response that it made itself.
func completeOwn(resp *http.Response, r *http.Request) {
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

// RoundTrip also takes a request that the wrapper made itself, or turned to another server.
func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	s, ok := r.Context().Value(sendingKey{}).(sending)
	if ok && s.url.Scheme == r.URL.Scheme && s.url.Host == r.URL.Host {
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
