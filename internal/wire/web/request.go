package web

import (
	"context"
	"maps"
	"net/http"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Message says what to send on behalf of a [schemes.Request].
type Message struct {
	Method string

	// URL, if set, is used in the place of [Hooks.Locate]'s, as for a page of a
	// listing. The caller's header goes there too, and the request is signed.
	URL *uri.URL

	// Amend, if set, adds fields or a body to each attempt, before it is signed.
	Amend func(r *http.Request)

	// Repeat allows further attempts, for as long as the request's budget does.
	// Amend must then give each a body of its own, if any.
	Repeat bool
}

// newRequest builds one attempt, and returns it with the URL that it goes to. It
// builds from the URL's parts, so that they are sent as written.
func (c *Client) newRequest(ctx context.Context, req *schemes.Request, m Message) (*http.Request, *uri.URL, error) {
	target, err := c.locate(req, m)
	if err != nil {
		return nil, nil, err
	}
	header := make(http.Header, len(req.Header)+4)
	header["User-Agent"] = []string{c.userAgent}
	header["Accept"] = []string{"*/*"}
	header["Accept-Encoding"] = []string{"identity"}
	maps.Copy(header, req.Header)
	bare := http.Request{Method: m.Method, URL: target.StdURL(), Header: header, Host: req.Header.Get("Host")}
	r := bare.WithContext(context.WithValue(ctx, urlKey{}, target))
	if m.Amend != nil {
		m.Amend(r)
	}
	if c.hooks.Sign != nil {
		if err := c.hooks.Sign(r, req); err != nil {
			return nil, nil, err
		}
	}
	return r, target, nil
}

func (c *Client) locate(req *schemes.Request, m Message) (*uri.URL, error) {
	switch {
	case m.URL != nil:
		return m.URL, nil
	case c.hooks.Locate != nil:
		return c.hooks.Locate(m.Method, req)
	}
	return req.URL, nil
}
