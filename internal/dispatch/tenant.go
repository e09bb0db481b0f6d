package dispatch

import (
	"crypto/rand"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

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
	id    string
	calls atomic.Int64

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
	// The client's own identity must never stand in for a credential that the tenant lacks.
	strict := *env
	strict.NoAmbientCredentials = true
	handler, err := NewHandler(t.factory, &strict)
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

// Begin notes that a call is about to use the tenants. It fails if d lacks the scheme of one,
// since a misspelt scheme would leave the call with the client's credentials.
func (ts Tenants) Begin(d *Dispatcher) error {
	for _, t := range ts {
		if err := d.checkKnown(t.scheme); err != nil {
			return err
		}
		t.calls.Add(1)
	}
	return nil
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

func (s *scope) server(u *uri.URL) string { return s.dispatcher.Server(u, s.access.Tenants) }

// tenantHandler is a handler that a tenant has made for one client.
type tenantHandler struct {
	handler schemes.Handler
	tenant  *Tenant
	list    *tenantList
}

func (h *tenantHandler) hasServedOneCall() bool { return h.tenant.calls.Load() <= 1 }

// dropConnections closes the idle connections of a handler that the client is about to forget.
func (h *tenantHandler) dropConnections() {
	if pooler, ok := h.handler.(schemes.Pooler); ok {
		pooler.CloseIdle()
	} else {
		h.close()
	}
}

func (h *tenantHandler) close() {
	if closer, ok := h.handler.(io.Closer); ok {
		_ = closer.Close() // no call is left to report it to
	}
}

const (
	// maxTenants is how many tenants keep idle connections.
	maxTenants = 256
	// maxOneCallTenants is how many of those may have served only one call. A program that makes a tenant
	// for each call never uses their connections again, and servers limit the connections of a user.
	maxOneCallTenants = 4
)

// tenantList has the tenants' handlers that may hold idle connections, so that their client can close those.
// It is safe for concurrent use, and the zero value is empty.
type tenantList struct {
	closed atomic.Bool

	// mu guards handlers, whose last is the one used last. It is not held while a connection is closed.
	mu       sync.Mutex
	handlers []*tenantHandler
}

// noteUse records that h has ended an exchange, and so may have a further idle connection.
func (l *tenantList) noteUse(h *tenantHandler) {
	evicted := l.moveToEnd(h)
	switch {
	case l.closed.Load():
		h.close()
	case evicted != nil:
		evicted.dropConnections()
	}
}

// moveToEnd makes h the last of the list, and returns the handler that had to leave it, if any.
func (l *tenantList) moveToEnd(h *tenantHandler) (evicted *tenantHandler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.handlers, h); at >= 0 {
		l.handlers = append(slices.Delete(l.handlers, at, at+1), h)
		return nil
	}
	l.handlers = append(l.handlers, h)
	oldest, oneCallTenants := 0, 0
	for i, other := range slices.Backward(l.handlers) {
		if other.hasServedOneCall() {
			if oneCallTenants++; oneCallTenants > maxOneCallTenants {
				oldest = i
			}
		}
	}
	if oneCallTenants <= maxOneCallTenants && len(l.handlers) <= maxTenants {
		return nil
	}
	evicted = l.handlers[oldest]
	l.handlers = slices.Delete(l.handlers, oldest, oldest+1)
	return evicted
}

func (l *tenantList) all() (handlers []schemes.Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.handlers {
		handlers = append(handlers, h.handler)
	}
	return handlers
}
