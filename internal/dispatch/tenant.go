package dispatch

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Tenant is a handler factory that calls bring with them, and the handlers that it has made.
// It is safe for concurrent use, by any number of clients.
type Tenant struct {
	scheme string
	// origin is nil if the tenant serves the whole scheme.
	origin  *uri.URL
	factory schemes.Factory
	// id is random, since the cache keeps what is derived from it for later processes.
	id string

	// mu guards handlers, which has one for each client, and for each origin that a client connects to in its own way.
	mu       sync.Mutex
	handlers map[*schemes.Env]*tenantHandler
}

// NewTenant returns a tenant for the URLs of a scheme or, unless origin is nil, only for those of that origin.
func NewTenant(scheme string, origin *uri.URL, factory schemes.Factory) *Tenant {
	return &Tenant{scheme: scheme, origin: origin, factory: factory, id: rand.Text(), handlers: map[*schemes.Env]*tenantHandler{}}
}

// serves compares ports by their number, since an sftp URL keeps ":22" as it was written.
func (t *Tenant) serves(u *uri.URL) bool {
	return u.Scheme() == t.scheme && (t.origin == nil || u.Host() == t.origin.Host() && u.Port() == t.origin.Port())
}

// handler returns the tenant's handler for u, and makes it the first time.
func (t *Tenant) handler(d *Dispatcher, u *uri.URL) (*tenantHandler, error) {
	env := d.envFor(u)
	t.mu.Lock()
	defer t.mu.Unlock()
	if made := t.handlers[env]; made != nil {
		return made, nil
	}
	handler, err := NewHandler(t.factory, withoutIdentity(*env))
	if err == nil {
		err = d.CheckAlike(t.scheme, handler)
	}
	if err != nil {
		return nil, fault.Invalid("the call's own handler cannot be used: %s", err.Error())
	}
	maps.DeleteFunc(t.handlers, func(_ *schemes.Env, old *tenantHandler) bool { return old.list.closed.Load() })
	t.handlers[env] = &tenantHandler{handler: handler, tenant: t, list: &d.tenants}
	return t.handlers[env], nil
}

// withoutIdentity returns the environment of a tenant's handler. What the tenant leaves out must never be filled in with what is the client's.
func withoutIdentity(env schemes.Env) *schemes.Env {
	env.NoAmbientCredentials, env.NoAmbientSettings = true, true
	env.TLS = env.TLS.Clone()
	env.TLS.Certificates, env.TLS.GetClientCertificate, env.TLS.ClientSessionCache = nil, nil, nil
	return &env
}

// Tenants are those of one call. If several serve a URL, the last is used.
type Tenants []*Tenant

// For returns the tenant that serves u, or nil if the client's handler does.
func (ts Tenants) For(u *uri.URL) *Tenant {
	for _, t := range slices.Backward(ts) {
		if t.serves(u) {
			return t
		}
	}
	return nil
}

// CheckServed fails if there are tenants, and none serves any of the URLs: one file's, or the two ends of a copy. The call would
// otherwise be made with the client's credentials alone, on a URL that its tenant may have chosen.
func (ts Tenants) CheckServed(urls ...*uri.URL) error {
	if len(ts) == 0 || slices.ContainsFunc(urls, func(u *uri.URL) bool { return ts.For(u) != nil }) {
		return nil
	}
	last := ts[len(ts)-1]
	where := last.scheme + " URLs"
	if last.origin != nil {
		where = last.origin.Origin()
	}
	return fault.New(fault.ErrBlocked, "the call's own handler is for %s, and the call names none of those", where)
}

// id identifies the tenant that serves u. It is empty if none does.
func (ts Tenants) id(u *uri.URL) string {
	if t := ts.For(u); t != nil {
		return t.id
	}
	return ""
}

// Server returns the name under which the connections to u's server are counted, and its health is tracked.
// That is its origin. For a tenant's bucket a space and an ID follow, since another tenant may have one of that name at another provider.
func (d *Dispatcher) Server(u *uri.URL, tenants Tenants) string {
	if id := tenants.id(u); id != "" && d.Traits(u.Scheme()).NoPassword {
		return u.Origin() + " " + id
	}
	return u.Origin()
}

// isTenants reports that a request for u is made on a tenant's behalf: its handler serves u, or the URL from which a redirect or a link has led there.
func (s *scope) isTenants(u *uri.URL) bool {
	tenants := s.access.Tenants
	return tenants.For(u) != nil || tenants.For(s.URL) != nil || tenants.For(s.access.Home) != nil
}

// checkNoClientIdentity refuses to follow a tenant's server to one where the client's handler may log in by itself.
func (s *scope) checkNoClientIdentity(u *uri.URL) error {
	if hasLeftTenant := s.isTenants(u) && s.access.Tenants.For(u) == nil; !hasLeftTenant {
		return nil
	}
	d := s.dispatcher
	if d.certificateFor(u, nil) != "" || d.Origins[u.Origin()].HasOwnFactory || d.Traits(u.Scheme()).NoPassword {
		return fault.New(fault.ErrBlocked, "refused to follow the server to %s, where the client has an identity of its own", u.Origin())
	}
	return nil
}

func (s *scope) server(u *uri.URL) string { return s.dispatcher.Server(u, s.access.Tenants) }

// Account is what a call adds to its URL to say which files that means. It is the same in a later process, and is zero for most calls.
type Account struct {
	// Handler identifies the call's own handler, and User is the one whom the call logs in, if that is not the URL's.
	Handler, User string
}

// Prefix returns what goes before the URL in the key of a record. It is empty for the zero value.
func (a Account) Prefix() string {
	if a == (Account{}) {
		return ""
	}
	return fmt.Sprintf("%q %q ", a.Handler, a.User)
}

// Account returns the transfer's, for the records by which files are later taken to be unchanged, or are resumed.
func (t *Transfer) Account() (account Account) {
	if own, _ := t.tenantHandler(t.URL); own != nil { // a request reports the error
		account.Handler = cmp.Or(traitsOf(t.URL.Scheme(), own.handler).Account, own.tenant.id)
	}
	login := t.access.Credential
	mayBeToken := login.Password == "" && t.Traits().HTTPSemantics // which changes, while the files stay
	if t.access.isHomeOrigin(t.URL) && login.User != t.URL.User() && !mayBeToken {
		account.User = login.User
	}
	return account
}
