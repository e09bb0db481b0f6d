// Package web makes the HTTP exchanges of a handler, on go-retryablehttp, and
// reports them in the terms of package schemes. A scheme that is spoken over
// HTTP says in each [Message] what it does in its own way.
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
	env       *schemes.Env
	userAgent string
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
func New(env *schemes.Env, userAgent string) *Client {
	return &Client{env: env, userAgent: userAgent, pools: newPools(env)}
}

// Close closes the idle connections.
func (c *Client) Close() { c.pools.closeIdle() }
