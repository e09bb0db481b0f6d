package dispatch

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var (
	// webSchemes are those to which any server may redirect or link.
	webSchemes = []string{"http", "https", "ftp", "ftps"}
	// localSchemes name nothing on a server, so no redirect may lead to one, whichever handler serves it.
	localSchemes = []string{"file", "data", "mailto"}
)

// CheckScheme fails unless u's scheme has a handler, and the policy allows it.
func (d *Dispatcher) CheckScheme(u *uri.URL) error {
	if _, ok := d.Handlers[u.Scheme()]; !ok {
		known := strings.Join(slices.Sorted(maps.Keys(d.Handlers)), ", ")
		return fault.New(fault.ErrUnknownScheme, "unknown scheme %q; the known ones are %s", u.Scheme(), known)
	}
	if d.Allowed != nil && !slices.Contains(d.Allowed, u.Scheme()) {
		return fault.New(fault.ErrBlocked, "the policy allows only %s URLs", strings.Join(d.Allowed, ", "))
	}
	return nil
}

// handler returns the handler for u, if the policy allows it: the call's own, or else that of the origin, or else the scheme's.
func (s *scope) handler(u *uri.URL) (schemes.Handler, error) {
	d := s.dispatcher
	if err := d.CheckScheme(u); err != nil {
		return nil, err
	}
	own, err := s.tenantHandler(u)
	switch {
	case err != nil:
		return nil, err
	case own != nil:
		return own.handler, nil
	}
	if ofOrigin := d.Origins[u.Origin()].Handler; ofOrigin != nil {
		return ofOrigin, nil
	}
	return d.Handlers[u.Scheme()], nil
}

// tenantHandler returns the call's own handler for u, or nil if it has none.
func (s *scope) tenantHandler(u *uri.URL) (*tenantHandler, error) {
	if tenant := s.access.Tenants.For(u); tenant != nil {
		return tenant.handler(s.dispatcher, u)
	}
	return nil, nil
}

// handlerToCall is handler for a request that is about to be sent with that credential.
func (s *scope) handlerToCall(u *uri.URL, credential schemes.Credential) (schemes.Handler, error) {
	d := s.dispatcher
	handler, err := s.handler(u)
	if err != nil {
		return nil, err
	}
	if d.isBlockedOffline(u) {
		return nil, ErrOffline
	}
	if err := cmp.Or(d.Origins[u.Origin()].Err, s.checkNoClientIdentity(u)); err != nil {
		return nil, err
	}
	if credential != (schemes.Credential{}) && d.Traits(u.Scheme()).NoPassword {
		return nil, fault.Invalid("%s URLs take no user or password; set up the store's own credentials", u.Scheme())
	}
	return handler, nil
}

// ErrOffline is the error of a request to any server while the client is offline.
var ErrOffline = fault.New(fault.Mark(fault.GoOnline, fault.ErrBlocked), "it cannot be had offline")

func (d *Dispatcher) isBlockedOffline(u *uri.URL) bool { return d.Offline && IsRemote(u) }

// IsRemote reports whether u names something on a server.
func IsRemote(u *uri.URL) bool { return u.Host() != "" && !slices.Contains(localSchemes, u.Scheme()) }

// Step is a move from one URL to another that a server chose: a redirect, a link, or a line of a list.
type Step struct {
	From, To *uri.URL
	// InList marks a line of a list. A list is published to name other servers,
	// and so may name plain ones.
	InList bool
	// Tenants are those of the call that takes the step.
	Tenants Tenants
}

// staysInStore reports a handler's redirect to its own scheme, as for another
// region. A list is only a file in the store, so its lines are not trusted like that.
func (s Step) staysInStore() bool {
	return s.From.Scheme() == s.To.Scheme() && !s.InList && !slices.Contains(localSchemes, s.To.Scheme())
}

// Checksums is the checksums that will verify what a step leads to.
type Checksums interface {
	// MayDowngrade reports that the bytes are safe to fetch in plain text.
	MayDowngrade() bool
	// IsZero reports that there are none.
	IsZero() bool
}

// CheckStep returns an error if the policy forbids a step. Every step is checked here. checksums may be nil.
func (d *Dispatcher) CheckStep(step Step, checksums Checksums) error {
	if !IsWeb(step.To) && !step.staysInStore() {
		return fault.New(fault.ErrBlocked, "refused to follow the server to a %s: URL", step.To.Scheme())
	}
	downgrades := d.encrypts(step.From, step.Tenants) && !d.encrypts(step.To, step.Tenants)
	isVerified := checksums != nil && checksums.MayDowngrade()
	permitted := d.AllowDowngrade || step.InList || isVerified
	if downgrades && !permitted {
		return fault.Mark(fault.AllowDowngrade,
			fault.New(fault.ErrBlocked, "refused to follow the server from TLS to plain text (%s)", step.To.Redacted()))
	}
	return nil
}

// IsWeb reports whether any server may send a client to u.
func IsWeb(u *uri.URL) bool { return slices.Contains(webSchemes, u.Scheme()) }

// IsSecure reports that nobody on the network can change what u gives.
func (d *Dispatcher) IsSecure(u *uri.URL, tenants Tenants) bool {
	return u.Host() == "" || d.encrypts(u, tenants)
}

// IsAllowed reports that the policy allows the transfer's scheme.
func (t *Transfer) IsAllowed() bool { return t.dispatcher.CheckScheme(t.URL) == nil }

// IsBlockedOffline reports that the transfer's URL is on a server, and the client offline.
func (t *Transfer) IsBlockedOffline() bool { return t.dispatcher.isBlockedOffline(t.URL) }
