// Package dispatch takes a request to its handler. On each hop it applies the
// policy, finds the credentials and takes a share of the host's connections;
// then it follows a redirect or retries.
//
// It holds each answer to the contract of package schemes, so the layers above may
// assume that. It assumes only that a handler gives up when its context ends.
package dispatch

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Dispatcher holds what a client's transfers share.
type Dispatcher struct {
	Handlers map[string]schemes.Handler
	// Origins has the servers that are set up apart, and [AtHome].
	Origins map[string]Origin
	// Allowed lists the schemes that the policy allows; nil allows all.
	Allowed []string
	// Offline refuses every URL that is on a server.
	Offline        bool
	AllowDowngrade bool
	Credentials    func(*uri.URL) (schemes.Credential, bool)
	// Proxy returns the proxy for a URL, if any. It may be nil.
	Proxy func(*uri.URL) *url.URL
	// Jars may be nil, if no handler uses cookies.
	Jars   *jars.Set
	Hosts  *hostlimit.Table
	Retry  retry.Policy
	Stall  time.Duration
	Logger *slog.Logger
	// NotesIdentities has each transfer note what it shows to servers.
	NotesIdentities bool
	// Certificate tells the client's TLS certificates from any others. It is empty if there are none.
	Certificate string

	// hasLoggedIn says that a transfer has had a login, which a cookie may now stand for.
	hasLoggedIn atomic.Bool
	// demanding holds the servers that refused a visitor, and took the login that was in reserve.
	demanding recent.Map[string, bool]
}

// Transfer is all the exchanges about one resource. They share a retry budget.
type Transfer struct {
	URL    *uri.URL
	Budget retry.Budget

	dispatcher *Dispatcher
	access     *Access
	jar        http.CookieJar
	// shown is nil unless the dispatcher notes identities.
	shown *shown
	// resolved is where the redirects last led, to save following them again.
	resolved atomic.Pointer[waypoint]
	// forsaken is a mirror that was left for failing, if any.
	forsaken atomic.Pointer[waypoint]
	// setback is the failure that is being retried, if any.
	setback atomic.Pointer[setback]
	// stranded says that the transfer has met an outage, and hasSent that it has uploaded a byte.
	stranded, hasSent atomic.Bool
	// known is the version that is not worth reading, until another has been opened.
	known atomic.Pointer[version.Known]
	// granted is what an authorizer last gave, which a server may pass on to another.
	granted atomic.Pointer[http.Header]
	// objection is the advice of the screen, if any.
	objection atomic.Pointer[error]
}

// Ask says which bytes an exchange wants, and how urgently.
type RequestOptions struct {
	Offset, Length int64
	Version        string
	Joining        bool
	Exclusive      bool
	// Admission also decides on retries: a spare exchange makes none.
	Admission hostlimit.Admission
	// once makes one attempt, and charges it to no budget.
	once bool
	// at, if not nil, is where to ask first.
	at *uri.URL
	// referral is what redirects have said of the URL that is asked.
	referral referral
}

func (a RequestOptions) retries() bool { return !a.once && a.Admission != hostlimit.Extra }

// Transfer starts a transfer of u. It does no I/O.
func (d *Dispatcher) Transfer(u *uri.URL, access *Access) *Transfer {
	t := &Transfer{URL: u, Budget: retry.Budget{Policy: d.Retry}, dispatcher: d, access: access, jar: access.Jar}
	t.known.Store(access.Known)
	if d.NotesIdentities {
		t.shown = new(shown)
	}
	if t.jar == nil && d.Jars != nil {
		t.jar = d.Jars.For(access.Home, cmp.Or(access.Credential, userinfo(access.Home)), access.Header)
	}
	return t
}

// Fork returns another transfer of the same resource, with a budget of its own.
func (t *Transfer) Fork() *Transfer {
	fork := t.dispatcher.Transfer(t.URL, t.access)
	fork.shown = t.shown
	fork.resolved.Store(t.resolved.Load())
	fork.known.Store(t.known.Load())
	return fork
}

// CloseIdle has the handlers close the connections that they keep for reuse.
func (d *Dispatcher) CloseIdle() {
	for handler := range d.AllHandlers() {
		if pooler, ok := handler.(schemes.Pooler); ok {
			pooler.CloseIdle()
		}
	}
}
