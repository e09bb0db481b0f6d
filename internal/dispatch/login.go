package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"slices"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// login is what may be sent to one URL.
type login struct {
	credential schemes.Credential
	// isStored says that the credential is the client's, and neither the call's nor the URL's.
	isStored bool
	header   http.Header
	// granted is the part of header that an authorizer gave.
	granted http.Header
	// reserve, if not zero, is to be sent only once the server has refused.
	reserve schemes.Credential
}

// login is worked out afresh for each hop, so no secret is carried from one
// origin to another.
func (t *Transfer) login(u *uri.URL) login {
	l := t.given(u)
	l.header = Overlaid(t.access.PublicHeader, l.header)
	if t.access.Decode {
		l.header = withField(l.header, "Accept-Encoding", coding.Offer)
	}
	lookup := t.dispatcher.Credentials
	if lookup == nil || l.credential.Password != "" || u.Host() == "" || t.dispatcher.Traits(u.Scheme()).NoPassword {
		return l
	}
	stored, ok := lookup(u.WithUser(l.credential.User, ""))
	if !ok {
		return l
	}
	credential := schemes.Credential{User: stored.User, Password: stored.Password}
	l.isStored = true
	triesAnonymous := stored.Fallback || t.strayedToPlainFTP(u)
	if triesAnonymous && l.credential.User == "" && !t.dispatcher.demanding.Get(u.Origin()) {
		l.reserve = credential
	} else {
		l.credential = credential
	}
	return l
}

// strayedToPlainFTP reports a plain FTP server other than the one that the caller named.
// Its host's stored password may be meant for https, and FTP would show it to the network.
func (t *Transfer) strayedToPlainFTP(u *uri.URL) bool {
	return u.Scheme() == "ftp" && !t.dispatcher.encrypts(u) && !t.isAtHome(u)
}

func (t *Transfer) isAtHome(u *uri.URL) bool {
	return u == t.access.Home || u.Origin() == t.access.Home.Origin()
}

// awaitsChallenge reports that the credential goes to u only once the server has asked. Sent
// unasked over plain http, it could cross the network for nothing, or by Basic where Digest would do.
func (l login) awaitsChallenge(traits schemes.Traits) bool {
	return l.isStored && traits.HTTPSemantics && !traits.Encrypted
}

// isInReserve reports that a refusal would be answered with the reserve.
func (l login) isInReserve() bool {
	return l.reserve != schemes.Credential{} && l.credential != l.reserve
}

// given returns what is supplied for u: by the call and the URL itself, or else by the client.
func (t *Transfer) given(u *uri.URL) login {
	a, d := t.access, t.dispatcher
	own, usual := userinfo(u), d.Origins[AtHome].login()
	call := login{credential: cmp.Or(a.Credential, own, userinfo(a.Home)), header: a.Header}
	if !t.isAtHome(u) {
		call = login{credential: own, header: secret.Portable(a.Header)}
		usual = login{header: secret.Portable(usual.header)}
	}
	if d.Traits(u.Scheme()).NoPassword {
		usual.credential = schemes.Credential{}
	}
	l := call.over(d.Origins[u.Origin()].login().over(usual))
	l.isStored = l.credential != call.credential
	return l
}

// over returns l, with as much of below as does not compete with it.
func (l login) over(below login) login {
	lacksOnlyPassword := l.credential.Password == "" && l.credential.User == below.credential.User
	switch {
	case l.header["Authorization"] != nil:
		below.credential = schemes.Credential{}
	case lacksOnlyPassword:
		l.credential = below.credential
	case l.credential != schemes.Credential{} && below.header["Authorization"] != nil:
		below.header = maps.Clone(below.header)
		delete(below.header, "Authorization")
	}
	return login{credential: cmp.Or(l.credential, below.credential), header: Overlaid(below.header, l.header)}
}

func userinfo(u *uri.URL) schemes.Credential {
	return schemes.Credential{User: u.User(), Password: u.Password()}
}

// accounts returns the logins that a request for u puts to the test, in the order
// in which they are judged. Only a batch cares.
func (t *Transfer) accounts(u *uri.URL, l login) []health.Account {
	if t.access.Health == nil || u.Host() == "" {
		return nil
	}
	server := health.Account{Origin: u.Origin(), Credential: l.credential}
	proxy := t.dispatcher.proxyFor(u)
	if proxy == nil || proxy.User == nil {
		return []health.Account{server}
	}
	password, _ := proxy.User.Password()
	credential := schemes.Credential{User: proxy.User.Username(), Password: password}
	return []health.Account{{Origin: proxy.Host, Credential: credential, AtProxy: true}, server}
}

// visit makes an exchange with u's server, and another if that demands a login
// which was held in reserve.
func (t *Transfer) visit(ctx context.Context, u *uri.URL, l login, opts RequestOptions, op operation) (*Exchange, error) {
	ex, err := t.hop(ctx, u, l, opts, op)
	if !l.isInReserve() || !errors.Is(err, fs.ErrPermission) {
		return ex, err
	}
	if l.awaitsChallenge(t.dispatcher.Traits(u.Scheme())) && !isUnauthorized(err) {
		return ex, err
	}
	l.credential = l.reserve
	ex, err = t.hop(ctx, u, l, opts, op)
	if err == nil {
		t.dispatcher.demanding.Set(u.Origin(), true)
	}
	return ex, err
}

// secrets returns what a server at u could echo.
func (t *Transfer) secrets(u *uri.URL, l login) secret.Set {
	header := http.Header{}
	maps.Copy(header, t.access.Header)
	add := func(granted http.Header) {
		for name, values := range granted {
			header[name] = slices.Concat(header[name], values)
		}
	}
	first := t.given(t.URL)
	add(first.header)
	add(l.header)
	if last := t.granted.Load(); last != nil {
		add(*last)
	}
	if t.jar != nil && u.Host() != "" {
		for _, cookie := range cookies.For(t.jar, u.StdURL()) {
			header["Cookie"] = append(slices.Clip(header["Cookie"]), cookie.Value)
		}
	}
	return slices.Concat(secret.Of(u, l.credential, header), secret.Of(t.URL, cmp.Or(t.access.Credential, first.credential), nil))
}
