package dispatch

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// AtHome is the key in [Dispatcher.Origins] of the settings for whichever origin the caller named, that of [Access.Home].
const AtHome = ""

// Origin is a client's settings for one server. Any field may be zero.
type Origin struct {
	Header      http.Header
	Credential  schemes.Credential
	Connections int
	// Handler, Proxy and Certificate replace the dispatcher's, if Handler is set.
	Certificate string
	Handler     schemes.Handler
	Proxy       func(*uri.URL) *url.URL
	// Err, if not nil, fails every request to the server.
	Err error
}

func (o Origin) login() login { return login{credential: o.Credential, header: o.Header} }

// AllHandlers returns the handlers of the schemes and of the origins.
func (d *Dispatcher) AllHandlers() []schemes.Handler {
	handlers := slices.Collect(maps.Values(d.Handlers))
	for _, origin := range d.Origins {
		if origin.Handler != nil {
			handlers = append(handlers, origin.Handler)
		}
	}
	return handlers
}

// certificateFor identifies the client certificate that u's server gets, or returns "" if it gets none.
func (d *Dispatcher) certificateFor(u *uri.URL) string {
	if !d.encrypts(u) || u.Scheme() == "sftp" {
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
