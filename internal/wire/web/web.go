// Package web sends a handler's HTTP requests through go-retryablehttp, and converts
// the responses to the types of package schemes. A scheme that runs over HTTP, such
// as s3, sets its own URL, signing and error parsing in each [Message].
//
// It assumes a [schemes.Env] and requests as a fetch client fills them in. It
// follows no redirect and sets no stall timer, since the client does both.
package web

import (
	"net/http"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/wire/auth"
	"github.com/fetch/fetch/schemes"
)

// Client holds one handler's connections. It is safe for concurrent use.
type Client struct {
	env *schemes.Env
	// userAgent is that field's values, which all requests share.
	userAgent []string
	// wrapper, if not nil, gets each request before the pools do. See [Client.Wrap].
	wrapper http.RoundTripper
	pools   pools
	closer  closer
	// spares is nil unless the client dials ahead.
	spares *spares
	logins auth.Memory
	// hosts holds the https servers, by origin.
	hosts recent.Map[string, *httpsHost]
	// expectRefused says that a server refused "Expect: 100-continue", so uploads go without it.
	expectRefused atomic.Bool
	// storedEmptyFile says that a server stored an upload as an empty file, so all later ones are checked.
	storedEmptyFile atomic.Bool
}

// New returns a client that reaches the network through env. It does no I/O.
func New(env *schemes.Env, userAgent string) *Client {
	c := &Client{env: env, userAgent: []string{userAgent}}
	c.pools = newPools(env, &c.closer)
	return c
}

// Close closes the idle connections, and each of the others once it is idle. The client can still be used.
func (c *Client) Close() {
	c.closer.close()
	c.CloseIdle()
}

// CloseIdle closes the connections that are not in use.
func (c *Client) CloseIdle() {
	c.spares.close()
	for _, pool := range []*http.Transport{c.pools.shared, c.pools.paced, c.pools.fallback, c.pools.exclusive} {
		pool.CloseIdleConnections()
	}
}
