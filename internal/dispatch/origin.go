package dispatch

import (
	"iter"
	"net/http"
	"net/url"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// AtHome is the key of the origin that stands for each access's Home.
const AtHome = ""

// Origin is what a client does for one server alone. Any field may be zero.
type Origin struct {
	Header      http.Header
	Credential  schemes.Credential
	Connections int
	// Handler, Proxy and Certificate take the place of the dispatcher's, if Handler is set.
	Certificate string
	Handler     schemes.Handler
	Proxy       func(*uri.URL) *url.URL
	Err         error
}

func (o Origin) login() login { return login{credential: o.Credential, header: o.Header} }

// AllHandlers yields those of the schemes, and those of the origins.
func (d *Dispatcher) AllHandlers() iter.Seq[schemes.Handler] {
	return func(yield func(schemes.Handler) bool) {
		for _, handler := range d.Handlers {
			if !yield(handler) {
				return
			}
		}
		for _, origin := range d.Origins {
			if origin.Handler != nil && !yield(origin.Handler) {
				return
			}
		}
	}
}

// certificateFor returns nothing if u's server is shown no TLS certificate.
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

// proxyFor returns nil if there is none.
func (d *Dispatcher) proxyFor(u *uri.URL) *url.URL {
	if own := d.Origins[u.Origin()].Proxy; own != nil {
		return own(u)
	}
	if d.Proxy == nil {
		return nil
	}
	return d.Proxy(u)
}

// OwnConnections returns the budget that is set for the server to which the transfer has led, or 0.
func (t *Transfer) OwnConnections() int {
	u := t.URL
	if at := t.resolved.Load(); at != nil {
		u = at.url
	}
	return t.dispatcher.Origins[u.Origin()].Connections
}
