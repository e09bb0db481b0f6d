package web

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/fetch/fetch/internal/wire/dial"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// route is how a request reaches its server. It travels in the request's context,
// which is all that net/http passes to a dialer.
type route struct {
	target *uri.URL
	// forwarder is the proxy that is sent the request itself, or nil.
	forwarder *url.URL
}

func (c *Client) routeTo(target *uri.URL) route {
	proxy := c.env.Proxy(target)
	if target.Scheme() == "https" || !dial.SpeaksHTTP(proxy) {
		return route{target: target}
	}
	return route{target: target, forwarder: proxy}
}

type routeKey struct{}

func routeOf(ctx context.Context) route { return ctx.Value(routeKey{}).(route) }

// maxSendings lets net/http send a request once more by itself, as it must when a
// server retires a connection. Left alone it would go on without end, outside the budget.
const maxSendings = 2

// trip is one request on its way through net/http, which calls back on goroutines of its own.
type trip struct {
	route route
	// parent is the request's context. It outlasts the trip's own, which cancel ends.
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	pool        *http.Transport
	// host and ticket are nil unless the pool is shared.
	host   *secureHost
	ticket *ticket

	// http1 is the connection in use, or nil if there is none yet or it speaks HTTP/2.
	http1   atomic.Pointer[http1Conn]
	isHTTP2 atomic.Bool
	sent    atomic.Int32
}

// roundTrip sends one request by the right pool.
func (c *Client) roundTrip(r *http.Request, req *schemes.Request, way route) (*http.Response, error) {
	reportSigner(r, req, way.target)
	t := &trip{route: way, parent: r.Context(), pool: c.pools.exclusive}
	t.ctx, t.cancel = t.parent, func(error) {}
	if way.target.Scheme() == "https" {
		host := c.secureHost(way.target)
		t.pool = c.pools.pick(req, host.http2Works())
		if t.pool != c.pools.exclusive {
			t.host, t.ticket = host, host.line.join(req.Alive)
			t.ctx, t.cancel = context.WithCancelCause(t.parent)
		}
	}
	trace := &httptrace.ClientTrace{GotConn: t.gotConn, WroteHeaders: t.wroteHeaders}
	resp, err := t.pool.RoundTrip(r.WithContext(httptrace.WithClientTrace(context.WithValue(t.ctx, routeKey{}, way), trace)))
	if err != nil {
		defer t.end()
		return nil, t.failed(err)
	}
	if conn := t.http1.Load(); conn != nil {
		conn.guard(resp)
	}
	if t.ticket != nil {
		t.ticket.advance()
		resp.Body = &sharedBody{ReadCloser: resp.Body, trip: t}
	}
	return resp, nil
}

func (t *trip) gotConn(got httptrace.GotConnInfo) {
	conn, isHTTP1 := got.Conn.(*http1Conn)
	t.http1.Store(conn)
	t.isHTTP2.Store(!isHTTP1)
	if isHTTP1 {
		conn.replyIsNext.Store(true)
	}
	if isHTTP1 && t.ticket != nil {
		t.ticket.leave() // the connection is its own
	}
	if t.sent.Load() >= maxSendings {
		t.cancel(errKeepsResetting)
	}
}

func (t *trip) wroteHeaders() {
	if t.isHTTP2.Load() {
		t.sent.Add(1)
	}
}

// failed returns what the failure of the trip, or of its body, means.
func (t *trip) failed(err error) error {
	if !t.isHTTP2.Load() {
		return err
	}
	return t.host.blame(t.ctx, t.route.target, err)
}

func (t *trip) end() {
	t.cancel(nil)
	if t.ticket != nil {
		t.ticket.leave()
	}
}
