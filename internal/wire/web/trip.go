package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/wire/dial"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// route is how a request reaches its server. It travels in the request's context,
// which is all that net/http passes to a dialer.
type route struct {
	target *uri.URL
	// forwarder is the HTTP proxy that is sent the request itself, with no tunnel, or nil.
	forwarder *url.URL
}

// routeTo returns the route to target. An https request is never forwarded: it goes through a tunnel.
func (c *Client) routeTo(target *uri.URL) route {
	proxy := c.env.Proxy(target)
	if target.Scheme() == "https" || !dial.SpeaksHTTP(proxy) {
		return route{target: target}
	}
	return route{target: target, forwarder: proxy}
}

type routeKey struct{}

func routeOf(ctx context.Context) route { return *ctx.Value(routeKey{}).(*route) }

// routedContext is [context.WithValue] for a route, in a form that needs no allocation of its own.
type routedContext struct {
	context.Context
	route route
}

func (c *routedContext) Value(key any) any {
	if key == (routeKey{}) {
		return &c.route
	}
	return c.Context.Value(key)
}

// maxSends lets net/http send a request once more by itself, as it must when a server shuts down an HTTP/2
// connection. Without a limit it would go on for ever, outside the retry budget.
const maxSends = 2

// epoch lets a time be stored in an atomic.
var epoch = time.Now()

// trip is the state of one round trip through net/http, which calls its methods on other goroutines. It is then the response's body.
type trip struct {
	client *Client
	// parent is the request's context. ctx is derived from it, and cancel ends ctx.
	parent  context.Context
	ctx     routedContext
	cancel  context.CancelCauseFunc
	request http.Request
	trace   httptrace.ClientTrace
	pool    *http.Transport
	// host and member are nil unless the pool shares connections between transfers.
	host   *httpsHost
	member *member
	body   io.ReadCloser

	// http1 is the connection in use, or nil if there is none yet or it speaks HTTP/2.
	http1   atomic.Pointer[http1Conn]
	isHTTP2 atomic.Bool
	// connectedAt is when the request got its connection, as a time since epoch.
	connectedAt atomic.Int64
	link        link.Info
	// sent counts the times that the request was written over HTTP/2.
	sent atomic.Int32
	// isClosed says that Close was called, so a later read error is not the server's fault.
	isClosed atomic.Bool
}

// roundTrip sends one request through the pool that suits it.
func (c *Client) roundTrip(r *http.Request, req *schemes.Request, via route) (*http.Response, error) {
	reportSigner(r, req, via.target)
	t := &trip{client: c, parent: r.Context(), ctx: routedContext{r.Context(), via}, cancel: func(error) {}, pool: c.pools.exclusive}
	if via.target.Scheme() == "https" {
		t.share(req)
	}
	t.trace.GotConn = t.gotConn
	t.request = *r.WithContext(httptrace.WithClientTrace(&t.ctx, &t.trace))
	resp, err := t.pool.RoundTrip(&t.request)
	if err != nil {
		defer t.end()
		return nil, t.failed(err)
	}
	t.link = link.Info{Latency: time.Since(epoch) - time.Duration(t.connectedAt.Load()), Closes: resp.Close}
	c.spares.noteResponse(via.target, resp)
	if conn := t.http1.Load(); conn != nil {
		conn.wrapBody(resp)
	}
	if t.member != nil {
		t.member.noteProgress()
	}
	t.body, resp.Body = resp.Body, t
	return resp, nil
}

// share moves the trip to a pool whose connections transfers share, if one suits it.
func (t *trip) share(req *schemes.Request) {
	c := t.client
	host := c.httpsHost(t.ctx.route.target)
	pool := c.pools.pick(req, host.http2Works())
	if pool == c.pools.exclusive || !c.closer.beginStream() {
		return
	}
	t.pool, t.host, t.member = pool, host, host.streams.join(req.Alive)
	t.ctx.Context, t.cancel = context.WithCancelCause(t.parent)
	t.trace.WroteHeaders = t.wroteHeaders
}

func (t *trip) gotConn(got httptrace.GotConnInfo) {
	conn, isHTTP1 := got.Conn.(*http1Conn)
	t.connectedAt.Store(int64(time.Since(epoch)))
	t.http1.Store(conn)
	t.isHTTP2.Store(!isHTTP1)
	if isHTTP1 {
		conn.replyIsNext.Store(true)
	}
	if isHTTP1 && t.member != nil {
		t.member.leave() // it shares the connection with no other
	}
	if t.sent.Load() >= maxSends {
		t.cancel(errKeepsResetting)
	}
}

func (t *trip) wroteHeaders() {
	if t.isHTTP2.Load() {
		t.sent.Add(1)
	}
}

// failed returns the error for a failure of the round trip, or of its body. One over HTTP/2 counts towards giving
// that up.
func (t *trip) failed(err error) error {
	if !t.isHTTP2.Load() {
		return err
	}
	return t.host.noteFailure(&t.ctx, t.ctx.route.target, err)
}

// Read reads the body. On a shared connection it reports progress to the stream group, and failures to the host.
func (t *trip) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if t.member == nil {
		return n, err
	}
	if n > 0 {
		t.member.noteProgress()
	}
	closedByReader := t.isClosed.Load() && t.parent.Err() == nil
	hasFailed := err != nil && err != io.EOF //nolint:errorlint // only a bare EOF is a clean end
	if hasFailed && !closedByReader {
		err = t.failed(err)
	}
	return n, err
}

// Link serves [link.Of].
func (t *trip) Link() link.Info { return t.link }

func (t *trip) Close() error {
	if !t.isClosed.Swap(true) {
		defer t.end()
	}
	return t.body.Close()
}

// end cancels the trip, and takes it out of its stream group. It is called once.
func (t *trip) end() {
	t.cancel(nil)
	if t.member != nil {
		t.member.leave()
		t.client.closer.endStream()
	}
	if t.client.closer.hasClosed() {
		t.client.CloseIdle() // net/http then also closes an HTTP/1 connection that is about to be idle
	}
}
