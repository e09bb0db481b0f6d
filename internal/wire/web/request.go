package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/wire/auth"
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

// newRequest builds one attempt. It builds from the URL's parts, so that they are sent as written.
func (x *exchange) newRequest(ctx context.Context) (*http.Request, error) {
	c, req := x.client, x.req
	target, err := c.locate(req, x.message)
	if err != nil {
		return nil, err
	}
	x.aim(target)
	header := make(http.Header, len(req.Header)+4)
	header["User-Agent"] = []string{c.userAgent}
	header["Accept"] = []string{"*/*"}
	header["Accept-Encoding"] = []string{"identity"}
	maps.Copy(header, req.Header)
	bare := http.Request{Method: x.message.Method, URL: target.StdURL(), Header: header, Host: req.Header.Get("Host")}
	r := bare.WithContext(ctx)
	if x.message.Amend != nil {
		x.message.Amend(r)
	}
	x.hasBody = r.Body != nil
	if c.hooks.Sign != nil {
		if err := c.hooks.Sign(r, req); err != nil {
			return nil, err
		}
	}
	setLogin(header, "Authorization", x.server, r.Method, r.URL.RequestURI())
	if x.proxy != nil {
		setLogin(header, "Proxy-Authorization", x.proxy, r.Method, r.URL.String())
	}
	cookies.Send(x.jar, cookieURL(r), header)
	return r, nil
}

// aim sets the route, and starts the logins along it unless they are under way.
func (x *exchange) aim(target *uri.URL) {
	c, before := x.client, x.route.target
	x.route.target = target
	if before != nil && before.Origin() == target.Origin() {
		return
	}
	x.route, x.server, x.proxy = c.routeTo(target), nil, nil
	if x.route.forwarder != nil {
		x.proxy = c.logins.ProxyLogin(x.route.forwarder)
	}
	_, callerLogsIn := x.req.Header["Authorization"]
	if c.hooks.Sign == nil && !callerLogsIn {
		x.server = c.logins.Login(target.Address(), x.req.Credential)
	}
}

func setLogin(header http.Header, name string, login *auth.Login, method, target string) {
	if login == nil {
		return
	}
	if field := login.Field(method, target); field != "" {
		header.Set(name, field)
	}
}

// cookieURL is the request's URL, with the host that the server is told.
func cookieURL(r *http.Request) *url.URL {
	if r.Host == "" {
		return r.URL
	}
	named := *r.URL
	named.Host = r.Host
	return &named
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
