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
	"cmp"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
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
	// Env is what a tenant's handler is made with.
	Env *schemes.Env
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
	tenants    tenantList
}

// Close has the handlers close their connections, each as soon as it is idle.
func (d *Dispatcher) Close() error {
	d.tenants.closed.Store(true)
	var errs []error
	for _, own := range d.tenants.all() {
		errs = append(errs, own.close())
	}
	for _, handler := range d.clientHandlers() {
		if closer, ok := handler.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

// CloseIdle has the handlers close the connections that they keep for reuse.
func (d *Dispatcher) CloseIdle() {
	handlers := d.clientHandlers()
	for _, own := range d.tenants.all() {
		handlers = append(handlers, own.handler)
	}
	for _, handler := range handlers {
		if pooler, ok := handler.(schemes.Pooler); ok {
			pooler.CloseIdle()
		}
	}
}

// AtHome is the key in [Dispatcher.Origins] of the settings for whichever origin the caller named, that of [Access.Home].
const AtHome = ""

// Origin is a client's settings for one server. Any field may be zero.
type Origin struct {
	Header      http.Header
	Credential  schemes.Credential
	Connections int
	// Certificate, Handler, Proxy and Env replace the dispatcher's, if Handler is set.
	Certificate string
	Handler     schemes.Handler
	Proxy       func(*uri.URL) *url.URL
	Env         *schemes.Env
	// HasOwnFactory says that Handler is not made as the scheme's is, and so may have its own credentials.
	HasOwnFactory bool
	// Err, if not nil, fails every request to the server.
	Err error
}

func (o Origin) login() login { return login{credential: o.Credential, header: o.Header} }

func (d *Dispatcher) envFor(u *uri.URL) *schemes.Env { return cmp.Or(d.Origins[u.Origin()].Env, d.Env) }

// clientHandlers returns the handlers of the schemes and of the origins.
func (d *Dispatcher) clientHandlers() []schemes.Handler {
	handlers := slices.Collect(maps.Values(d.Handlers))
	for _, origin := range d.Origins {
		if origin.Handler != nil {
			handlers = append(handlers, origin.Handler)
		}
	}
	return handlers
}

// certificateFor identifies the client certificate that u's server gets, or returns "" if it gets none.
func (d *Dispatcher) certificateFor(u *uri.URL, tenants Tenants) string {
	if tenants.For(u) != nil || !d.encrypts(u, tenants) || u.Scheme() == "sftp" {
		return ""
	}
	if own := d.Origins[u.Origin()]; own.Handler != nil {
		return own.Certificate
	}
	return d.Certificate
}

// hasOriginLogins reports that a redirect could lead to an origin that gets a login.
func (d *Dispatcher) hasOriginLogins() bool {
	for name, origin := range d.Origins {
		hasLogin := origin.Credential != schemes.Credential{} || len(origin.Header) > 0 || origin.Certificate != ""
		if hasLogin && name != AtHome {
			return true
		}
	}
	return false
}

// proxyFor returns the proxy for u, or nil.
func (d *Dispatcher) proxyFor(u *uri.URL) *url.URL {
	if own := d.Origins[u.Origin()].Proxy; own != nil {
		return own(u)
	}
	if d.Proxy == nil {
		return nil
	}
	return d.Proxy(u)
}

// OwnConnections returns the [Origin.Connections] of the server that the transfer's redirects led to, or 0.
func (t *Transfer) OwnConnections() int {
	u := t.URL
	if at := t.router.resolved.Load(); at != nil {
		u = at.url
	}
	return t.dispatcher.Origins[u.Origin()].Connections
}

// Traits returns the traits of a scheme: those that its handler reports, and those that the
// standards give its name. A program may register any handler under such a name, and one that
// reports nothing must not thereby use up one-time links or send a password unasked.
func (d *Dispatcher) Traits(scheme string) schemes.Traits {
	return traitsOf(scheme, d.Handlers[scheme])
}

// CheckAlike fails unless handler may serve some URLs of a scheme. Only the traits that are asked for each URL may differ.
func (d *Dispatcher) CheckAlike(scheme string, handler schemes.Handler) error {
	usual, own := d.Traits(scheme), traitsOf(scheme, handler)
	own.Encrypted, own.MaxRemovals, own.Local, own.Account = usual.Encrypted, usual.MaxRemovals, usual.Local, usual.Account
	if own != usual {
		return fault.Invalid("its handler has other traits than the registry's for %s, which reads its URLs; register one of the same kind", scheme)
	}
	return nil
}

// encrypts reports whether the handler that serves u does.
func (d *Dispatcher) encrypts(u *uri.URL, tenants Tenants) bool {
	if tenant := tenants.For(u); tenant != nil {
		own, err := tenant.handler(d, u)
		return err == nil && traitsOf(u.Scheme(), own.handler).Encrypted
	}
	if own := d.Origins[u.Origin()].Handler; own != nil {
		return traitsOf(u.Scheme(), own).Encrypted
	}
	return d.Traits(u.Scheme()).Encrypted
}

func traitsOf(scheme string, handler schemes.Handler) (traits schemes.Traits) {
	if describer, ok := handler.(schemes.Describer); ok {
		traits = describer.Traits()
	}
	switch scheme {
	case "https", "ftps", "ftpes", "sftp":
		traits.Encrypted = true
	}
	switch scheme {
	case "http", "https":
		traits.HTTPSemantics, traits.OneTimeLinks, traits.IndexPages = true, true, true
	}
	return traits
}

// Traits returns the traits of the transfer's scheme.
func (s *scope) Traits() schemes.Traits { return s.traitsAt(s.URL) }

func (s *scope) traitsAt(u *uri.URL) schemes.Traits { return s.dispatcher.Traits(u.Scheme()) }
