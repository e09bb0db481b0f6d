package fetch

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/address"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// WithHeader adds a field to each request to the URL's own scheme, host and
// port. It follows a redirect or a link elsewhere only if it is known to hold no
// secret, as User-Agent and Accept are.
func WithHeader(name, value string) Option {
	return func(o *options.Options) { addField(o, &o.Login.Header, name, value) }
}

// WithPublicHeader adds a field to each request, wherever a redirect or a link
// leads, unless [WithHeader] gives one of that name there. It refuses
// Authorization, Proxy-Authorization, Cookie and Host.
func WithPublicHeader(name, value string) Option {
	isPrivate := slices.Contains([]string{"Authorization", "Proxy-Authorization", "Cookie", "Host"}, http.CanonicalHeaderKey(name))
	return func(o *options.Options) {
		o.Require(!isPrivate, name+" is for one server, and cannot be a public header")
		addField(o, &o.PublicHeader, name, value)
	}
}

func addField(o *options.Options, header *http.Header, name, value string) {
	o.Refuse(dispatch.CheckField(name, value))
	if *header == nil {
		*header = http.Header{}
	}
	header.Add(name, value)
}

// WithCredential logs in to the URL's own scheme, host and port, in place of
// any login in the URL. Without a password, one that the client has stored for that user is sent.
// Without either, it is refused, since the call would get the client's own login.
func WithCredential(user, password string) Option {
	return func(o *options.Options) {
		o.Require(user != "" || password != "", "the login has neither a user nor a password")
		o.Login.Credential = Credential{User: user, Password: password}
	}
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
	return withID(func(o *options.Options) {
		o.Refuse(err)
		o.Require(authorize != nil, "the authorizer is nil")
		o.Login.Authorizers = append(o.Login.Authorizers, dispatch.Authorizer{Origin: origin, Ask: authorize.ask})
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

// WithHandler gives the call a handler of its own, as for one tenant of a service, with that tenant's key or credentials and
// endpoint: sftp.Config{Key: key, HostKey: hostKey}.New, say. where is a scheme, such as "s3", or one origin, such as
// "s3://bucket". The handler serves all such URLs of the call, sources and targets alike, in place of the registry's and that of
// [Config.Origins]. The scheme must be registered, with a handler of the same kind. Of several that fit a URL, the last is used.
//
// A call is [ErrBlocked] unless a handler of its own serves its URL and each fallback or, for a copy, a sync or a move, one of its two ends. The
// other end gets the client's handler. So if a tenant supplies one end, the other must be one that its handler does not serve.
//
// The handler has only what its Config gives: none of the client's stored logins or TLS certificates, and nothing from the environment
// or the user's files. The client's policy, proxy and trusted roots hold.
// Its connections, tokens and cached files are shared only by calls that are given this very Option, so make one for each tenant and
// keep it. It needs no closing. An upload through it keeps no record on the disk, and so is not resumed after the process is killed.
func WithHandler(where string, factory schemes.Factory) Option {
	scheme, origin, err := parseSchemeOrOrigin(where)
	tenant := dispatch.NewTenant(scheme, origin, factory)
	return withID(func(o *options.Options) {
		o.Refuse(err)
		o.Require(factory != nil, "the handler's factory is nil")
		o.Tenants = append(o.Tenants, tenant)
	})
}

// parseSchemeOrOrigin returns a nil origin for a scheme alone.
func parseSchemeOrOrigin(text string) (scheme string, origin *uri.URL, err error) {
	if isSchemeName(text) {
		return strings.ToLower(text), nil, nil
	}
	if _, ok := address.ParseOrigin(text); !ok {
		return "", nil, fault.Invalid("a handler is for a scheme, such as s3, or for an origin, such as s3://bucket, with no user or path")
	}
	origin, err = uri.Parse(text)
	return origin.Scheme(), origin, err
}

// WithJar makes the call send and keep cookies in jar alone, and not in any of the
// client's. With nil, it has none but those of [WithHeader].
func WithJar(jar http.CookieJar) Option {
	if jar == nil {
		return func(o *options.Options) {
			o.Jar = jars.None{}
			o.AddID(0) // all calls without a jar are alike
		}
	}
	return withID(func(o *options.Options) { o.Jar = jar })
}
