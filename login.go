package fetch

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/fetch/fetch/internal/base/address"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/uri"
)

// login is what a call shows only to the servers that it is meant for.
type login struct {
	header      http.Header
	credential  Credential
	authorizers []dispatch.Authorizer
}

// WithHeader adds a field to each request to the URL's own scheme, host and
// port. It follows a redirect or a link elsewhere only if it is known to hold no
// secret, as User-Agent and Accept are.
func WithHeader(name, value string) Option {
	return func(s *settings) { s.addField(&s.login.header, name, value) }
}

// WithPublicHeader adds a field to each request, wherever a redirect or a link
// leads, unless [WithHeader] gives one of that name there. It refuses
// Authorization, Proxy-Authorization, Cookie and Host.
func WithPublicHeader(name, value string) Option {
	isPrivate := slices.Contains([]string{"Authorization", "Proxy-Authorization", "Cookie", "Host"}, http.CanonicalHeaderKey(name))
	return func(s *settings) {
		s.require(!isPrivate, name+" is for one server, and cannot be a public header")
		s.addField(&s.publicHeader, name, value)
	}
}

func (s *settings) addField(header *http.Header, name, value string) {
	s.refuse(dispatch.CheckField(name, value))
	if *header == nil {
		*header = http.Header{}
	}
	header.Add(name, value)
}

// WithCredential logs in to the URL's own scheme, host and port, in place of
// any login in the URL.
func WithCredential(user, password string) Option {
	return func(s *settings) { s.login.credential = Credential{User: user, Password: password} }
}

// Authorizer returns the header fields that log a request for u in. refused is nil
// unless the server has just answered the last ones with 401. Its error ends the
// transfer, and matches none of the kinds that describe a resource, such as
// [io/fs.ErrNotExist]. It must be safe for concurrent use, and should cache its token.
type Authorizer func(ctx context.Context, u *uri.URL, refused error) (http.Header, error)

func (a Authorizer) ask(ctx context.Context, u *uri.URL, refused error) (http.Header, error) {
	fields, err := a(ctx, u, refused)
	if err != nil {
		return nil, foreignError{err}
	}
	return fields, nil
}

// WithAuthorizer asks authorize before each request to origin, retries and
// reconnections included, and once more after a 401. One answer also serves a
// request that follows at once, such as the check of an upload. Its fields replace any of
// [WithHeader] with the same names, and are masked in errors.
//
// An origin is a scheme, host and port, such as "https://api.example.org". An empty
// one is that of the call's URL, or of a copy's target. The option may be given for
// several. The cookies that the call wins last only as long as it does, unless
// [WithJar] keeps them.
func WithAuthorizer(origin string, authorize Authorizer) Option {
	origin, err := parseOrigin(origin)
	return marked(func(s *settings) {
		s.refuse(err)
		s.require(authorize != nil, "the authorizer is nil")
		s.login.authorizers = append(s.login.authorizers, dispatch.Authorizer{Origin: origin, Ask: authorize.ask})
	})
}

func parseOrigin(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	origin, ok := address.ParseOrigin(text)
	if !ok {
		return "", fault.Invalid("an origin is a scheme, a host and perhaps a port, as in https://example.org")
	}
	return origin, nil
}

// WithJar makes the call send and keep cookies in jar alone, and not in any of the
// client's. With nil, it has none but those of [WithHeader].
func WithJar(jar http.CookieJar) Option {
	if jar == nil {
		return func(s *settings) { s.jar, s.marks = jars.None{}, append(s.marks, noJar) }
	}
	return marked(func(s *settings) { s.jar = jar })
}

// elsewhere returns what of the login also holds for a URL other than home.
func (l login) elsewhere(home *uri.URL) login {
	authorizers := slices.Clone(l.authorizers)
	for i := range authorizers {
		authorizers[i].Origin = cmp.Or(authorizers[i].Origin, home.Origin())
	}
	return login{authorizers: authorizers}
}

// over returns a job's login, with as much of its batch's as does not compete with it.
func (l login) over(batch login) login {
	isForHome := func(a dispatch.Authorizer) bool { return a.Origin == "" }
	if l.credential != (Credential{}) || l.header["Authorization"] != nil || slices.ContainsFunc(l.authorizers, isForHome) {
		batch.header.Del("Authorization")
		batch.credential = Credential{}
		for i := range batch.authorizers {
			batch.authorizers[i].NotAtHome = true
		}
	}
	return login{
		header:      dispatch.Overlaid(batch.header, l.header),
		credential:  cmp.Or(l.credential, batch.credential),
		authorizers: slices.Concat(batch.authorizers, l.authorizers),
	}
}
