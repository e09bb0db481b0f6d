package dispatch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// login is the credential and the header fields that may be sent to one URL.
type login struct {
	credential schemes.Credential
	// isStored says that the credential comes from the client's settings, and not from the call or the URL.
	isStored bool
	header   http.Header
	// authorized is the part of header that an [Authorizer] gave.
	authorized http.Header
	// fallback, if not zero, is sent only after the server has refused an anonymous request.
	fallback schemes.Credential
}

// awaitsChallenge reports that the credential is sent only once the server has asked for it. Sent
// unasked over plain HTTP, it could cross the network for nothing, or by Basic where Digest would do.
func (l login) awaitsChallenge(traits schemes.Traits) bool {
	return l.isStored && traits.HTTPSemantics && !traits.Encrypted
}

func (l login) hasUnusedFallback() bool {
	return l.fallback != schemes.Credential{} && l.credential != l.fallback
}

// withDefaults returns l, with the parts of defaults that do not conflict with it.
// An Authorization field conflicts with a credential.
func (l login) withDefaults(defaults login) login {
	lacksOnlyPassword := l.credential.Password == "" && l.credential.User == defaults.credential.User
	switch {
	case l.header["Authorization"] != nil:
		defaults.credential = schemes.Credential{}
	case lacksOnlyPassword:
		l.credential = defaults.credential
	case l.credential != schemes.Credential{} && defaults.header["Authorization"] != nil:
		defaults.header = maps.Clone(defaults.header)
		delete(defaults.header, "Authorization")
	}
	return login{credential: cmp.Or(l.credential, defaults.credential), header: Overlaid(defaults.header, l.header)}
}

func userinfo(u *uri.URL) schemes.Credential {
	return schemes.Credential{User: u.User(), Password: u.Password()}
}

// loginFinder decides which login and cookies each hop of a transfer gets. It does so
// afresh for each hop, so no secret is carried from one origin to another.
type loginFinder struct {
	*scope
	// jar holds the transfer's cookies. It may be nil.
	jar http.CookieJar
	// lastAuthorized has the fields that an authorizer last gave. A server may pass
	// them on in a redirect, so they are hidden in the errors of later hops too.
	lastAuthorized atomic.Pointer[http.Header]
}

// find returns the login for u: the configured one, with a stored password if it has none.
func (f *loginFinder) find(u *uri.URL) login {
	l := f.configured(u)
	l.header = Overlaid(f.access.PublicHeader, l.header)
	if f.access.Decode {
		l.header = withField(l.header, "Accept-Encoding", coding.Offer)
	}
	lookup := f.dispatcher.Credentials
	if lookup == nil || l.credential.Password != "" {
		return l
	}
	if u.Host() == "" || f.traitsAt(u).NoPassword || f.isTenants(u) {
		return l
	}
	stored, ok := lookup(u.WithUser(l.credential.User, ""))
	if !ok {
		return l
	}
	credential := schemes.Credential{User: stored.User, Password: stored.Password}
	l.isStored = true
	triesAnonymous := l.credential.User == "" && (stored.Fallback || f.isOtherPlainFTP(u))
	if triesAnonymous && !f.dispatcher.needsLogin.Get(u.Origin()) {
		l.fallback = credential
	} else {
		l.credential = credential
	}
	return l
}

// configured returns the login that the call and the URL itself give for u, or else the client's Origins.
func (f *loginFinder) configured(u *uri.URL) login {
	a, origins := f.access, f.dispatcher.Origins
	inURL, defaults := userinfo(u), origins[AtHome].login()
	call := login{credential: cmp.Or(a.Credential, inURL, userinfo(a.Home)), header: a.Header}
	if !a.isHomeOrigin(u) {
		call = login{credential: inURL, header: secret.Portable(a.Header)}
		defaults = login{header: secret.Portable(defaults.header)}
	}
	if f.traitsAt(u).NoPassword {
		defaults.credential = schemes.Credential{}
	}
	defaults = origins[u.Origin()].login().withDefaults(defaults)
	if f.isTenants(u) {
		defaults = login{header: secret.Portable(defaults.header)}
	}
	l := call.withDefaults(defaults)
	l.isStored = l.credential != call.credential
	return l
}

// isOtherPlainFTP reports a plain FTP server other than the one that the caller named.
// Its host's stored password may be meant for https, and FTP would show it to the network.
func (f *loginFinder) isOtherPlainFTP(u *uri.URL) bool {
	return u.Scheme() == "ftp" && !f.dispatcher.encrypts(u, f.access.Tenants) && !f.access.isHomeOrigin(u)
}

// accounts returns the accounts that a request for u logs in to: the proxy's, if any, and then
// the server's.
func (f *loginFinder) accounts(u *uri.URL, l login) []health.Account {
	if u.Host() == "" {
		return nil
	}
	server := health.Account{Origin: u.Origin(), Tenant: f.access.Tenants.id(u), Credential: l.credential}
	proxy := f.dispatcher.proxyFor(u)
	if proxy == nil || proxy.User == nil {
		return []health.Account{server}
	}
	password, _ := proxy.User.Password()
	credential := schemes.Credential{User: proxy.User.Username(), Password: password}
	return []health.Account{{Origin: proxy.Host, Credential: credential, AtProxy: true}, server}
}

// secrets returns the secrets that the server at u, which was sent l, could echo in a reply.
func (f *loginFinder) secrets(u *uri.URL, l login) secret.Set {
	header := http.Header{}
	maps.Copy(header, f.access.Header)
	add := func(fields http.Header) {
		for name, values := range fields {
			header[name] = slices.Concat(header[name], values)
		}
	}
	first := f.configured(f.URL)
	add(first.header)
	add(l.header)
	if last := f.lastAuthorized.Load(); last != nil {
		add(*last)
	}
	if f.jar != nil && u.Host() != "" {
		for _, cookie := range cookies.For(f.jar, u.StdURL()) {
			header["Cookie"] = append(slices.Clip(header["Cookie"]), cookie.Value)
		}
	}
	return slices.Concat(secret.Of(u, l.credential, header), secret.Of(f.URL, cmp.Or(f.access.Credential, first.credential), nil))
}

// Authorizer gives the header fields that log in to one origin.
type Authorizer struct {
	// Origin is empty for that of [Access.Home].
	Origin string
	// NotAtHome says that it is not used at the origin of Home, where another login has replaced it.
	NotAtHome bool
	// Ask returns the fields for u. refused, if not nil, is the server's refusal of the previous ones.
	Ask func(ctx context.Context, u *uri.URL, refused error) (http.Header, error)
}

// authorizerError is a failure of the caller's own code, so it is neither retried nor counted against a host.
type authorizerError struct{ err error }

func (e *authorizerError) Error() string { return "the authorizer failed: " + e.err.Error() }
func (e *authorizerError) Unwrap() error { return e.err }

// authorizer returns the last of the Authorizers that is for u's origin.
func (a *Access) authorizer(u *uri.URL) (Authorizer, bool) {
	for _, authorizer := range slices.Backward(a.Authorizers) {
		replaced := authorizer.NotAtHome && a.isHomeOrigin(u)
		if cmp.Or(authorizer.Origin, a.Home.Origin()) == u.Origin() && !replaced {
			return authorizer, true
		}
	}
	return Authorizer{}, false
}

// addTo returns l with the authorizer's fields for u.
func (a Authorizer) addTo(ctx context.Context, u *uri.URL, l login, refused error) (login, error) {
	fields, err := a.Ask(ctx, u.WithoutUser().WithoutFragment(), refused)
	if err != nil {
		return l, err
	}
	l.authorized, err = CheckedHeader(fields)
	if err != nil {
		return l, err
	}
	l.header = Overlaid(l.header, l.authorized)
	return l, nil
}

// isUnauthorized reports a 401 reply that the handler cannot answer by itself.
func isUnauthorized(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code == http.StatusUnauthorized && !errors.Is(err, fault.ErrAskAgain)
}
