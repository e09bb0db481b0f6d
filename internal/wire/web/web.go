// Package web makes the HTTP exchanges of a handler, on go-retryablehttp, and
// reports them in the terms of package schemes. A scheme that is spoken over
// HTTP supplies [Hooks] for what it does in its own way.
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
	"github.com/fetch/fetch/uri"
)

// Hooks adapt the exchange to a service. Each may be nil, and must be safe for
// concurrent use. An error from Locate or Sign ends the exchange, unsent.
type Hooks struct {
	// Locate returns the http or https URL that serves req by that method. It is
	// asked before each attempt. The default is req.URL.
	Locate func(method string, req *schemes.Request) (*uri.URL, error)

	// Sign adds a login to the header or the query of one attempt. It gets a
	// fresh request each time, which lacks only the jar's cookies. The header's
	// values may be the caller's: replace them, and never write into them. The
	// default sends the request's credential by Basic or Digest.
	Sign func(r *http.Request, req *schemes.Request) error

	// ReadError says what a status other than success means, given the start of
	// the body and the error that the status alone would give. Nil keeps that
	// error. A [schemes.TransientError] asks for another attempt. The secrets of
	// the request are masked in the result.
	ReadError func(resp *http.Response, body []byte, standard error) error
}

// Client holds one handler's connections. It is safe for concurrent use.
type Client struct {
	env       *schemes.Env
	userAgent string
	hooks     Hooks
	// wrapper, if not nil, stands before the pools.
	wrapper http.RoundTripper
	pools   pools
	logins  auth.Memory
	// hosts holds the https servers, by origin.
	hosts recent.Map[string, *secureHost]
	// expectRefused says that a server would not be asked before an upload.
	expectRefused atomic.Bool
	// emptied says that a server made an empty file of an upload, so that all are checked.
	emptied atomic.Bool
}

// New returns a client that reaches the network through env. It does no I/O.
func New(env *schemes.Env, userAgent string, hooks Hooks) *Client {
	return &Client{env: env, userAgent: userAgent, hooks: hooks, pools: newPools(env)}
}

// Close closes the idle connections.
func (c *Client) Close() { c.pools.closeIdle() }
