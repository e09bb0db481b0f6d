// Package dispatch takes a request to its handler.
//
// A [Transfer] has a method for each operation, and sends its requests through three layers:
//
//   - retrier repeats an attempt that failed, within one budget;
//   - router follows the redirects of one attempt, as far as the policy allows;
//   - sender makes one hop: it finds the login, takes a connection slot, and calls the handler.
//
// Each answer is checked against the contract of package schemes, so the layers above may
// rely on that. This package assumes only that a handler returns when its context ends.
package dispatch

import (
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Dispatcher holds what a client's transfers share.
type Dispatcher struct {
	// Handlers has the handler of each scheme.
	Handlers map[string]schemes.Handler
	// Origins has the settings of single servers, by origin or under [AtHome].
	Origins map[string]Origin
	// Allowed lists the schemes that the policy allows; nil allows all.
	Allowed []string
	// Offline refuses every URL that is on a server.
	Offline bool
	// AllowDowngrade allows a redirect from TLS to plain text.
	AllowDowngrade bool
	// Credentials looks up a stored login, as in a .netrc. It may be nil.
	Credentials func(*uri.URL) (schemes.Credential, bool)
	// Proxy returns the proxy for a URL, if any. It may be nil.
	Proxy func(*uri.URL) *url.URL
	// Jars may be nil, if no handler uses cookies.
	Jars  *jars.Set
	Hosts *hostlimit.Table
	Retry retry.Policy
	// Stall is how long a server may be silent.
	Stall  time.Duration
	Logger *slog.Logger
	// NotesIdentities makes each transfer record the logins and cookies that it sends. See [Transfer.Identity].
	NotesIdentities bool
	// Certificate identifies the client's TLS certificates. It is empty if there are none.
	Certificate string

	// hasLoggedIn says that some transfer has sent a login, so a session cookie may now stand for one.
	hasLoggedIn atomic.Bool
	// needsLogin marks the origins that refused an anonymous request, and accepted the fallback login.
	needsLogin recent.Map[string, bool]
}

// CloseIdle has the handlers close the connections that they keep for reuse.
func (d *Dispatcher) CloseIdle() {
	for _, handler := range d.AllHandlers() {
		if pooler, ok := handler.(schemes.Pooler); ok {
			pooler.CloseIdle()
		}
	}
}
