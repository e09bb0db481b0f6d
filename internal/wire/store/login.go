package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Login describes which credentials a request had, for error messages. It holds no secret.
type Login struct {
	// Source is where they came from. It is empty if there were none.
	Source string
	// Searched is where they were looked for, and is shown if there were none. It is empty if the policy forbade looking.
	Searched string
	// Ambient says that the caller did not name them.
	Ambient bool
}

// FromConfig is the login that a program gives a handler.
var FromConfig = Login{Source: "the scheme's Config"}

func (l Login) describe() string {
	switch {
	case l.Source != "":
		return "the credentials came from " + l.Source
	case l.Searched != "":
		return "no credentials were found in " + l.Searched
	}
	return "no credentials were sent, since the policy allows no ambient ones"
}

func (l Login) mark(err error) error {
	if l.Ambient && errors.Is(err, schemes.ErrLogin) {
		err = fault.Mark(fault.Anonymous, err)
	}
	return fault.Mark(fault.ErrCredentials, err)
}

// Unusable returns the error for credentials that could not be loaded. It keeps only
// the text of cause, since a missing key file must not be taken for a missing object.
func (l Login) Unusable(cause error) error {
	err := fmt.Errorf("the credentials from %s cannot be used: %.600s", l.Source, cause.Error())
	if fault.IsNetwork(cause) {
		return &schemes.TransientError{Err: fault.Mark(fault.ErrNetwork, err)}
	}
	return l.mark(fault.Mark(schemes.ErrLogin, err))
}

// Bearer returns credentials that ask for a token on each attempt.
func (l Login) Bearer(token func(context.Context) (string, error)) Credentials {
	return Credentials{Login: l, Sign: func(r *http.Request) error {
		value, err := token(r.Context())
		if err == nil && !httpguts.ValidHeaderFieldValue(value) {
			err = errors.New("the token has a line break or a control character")
		}
		if err != nil {
			return l.Unusable(err)
		}
		r.Header.Set("Authorization", "Bearer "+value)
		return nil
	}}
}

// Credentials are what a handler has found to log in with.
type Credentials struct {
	Login Login
	// Sign is a [web.Message.Sign]. It is nil if none were found.
	Sign func(*http.Request) error
	// Machine is nil unless they are the machine's own, which may not exist.
	Machine *Machine
}

// For returns the credentials that req is sent with. Their Sign is never nil.
func (c Credentials) For(req *schemes.Request) Credentials {
	switch {
	case req.Header.Get("Authorization") != "": // the caller's login overrides any other
		return Credentials{Login: Login{Source: "the Authorization header"}, Sign: unsigned}
	case c.Machine != nil && !c.Machine.HasIdentity():
		c.Login, c.Sign = Login{Searched: c.Login.Searched}, unsigned
	case c.Sign == nil:
		c.Sign = unsigned
	}
	return c
}

func unsigned(*http.Request) error { return nil }

// MachineMayHelp reports whether a request that went without credentials was denied, and the machine has some.
func (c Credentials) MachineMayHelp(ctx context.Context, resp *http.Response) bool {
	isDenied := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
	return c.Machine != nil && isDenied && c.Login.Source == "" && c.Machine.Ask(ctx)
}

// Machine is the cloud instance that the program may be running on, whose credentials
// are the last resort. Off the cloud, probing for those takes seconds, so it is done
// only when a store demands credentials, and only once. It is safe for concurrent use.
type Machine struct {
	startProbe  func()
	answered    chan struct{}
	hasIdentity atomic.Bool
}

const probeTimeout = 5 * time.Second

// NewMachine returns a Machine that runs probe at most once. The probe has its own
// timeout, and no call's cancellation ends it.
func NewMachine(probe func(context.Context) error) *Machine {
	m := &Machine{answered: make(chan struct{})}
	m.startProbe = sync.OnceFunc(func() {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
			defer cancel()
			m.hasIdentity.Store(probe(ctx) == nil)
			close(m.answered)
		}()
	})
	return m
}

// HasIdentity reports that the machine is known to have one.
func (m *Machine) HasIdentity() bool { return m.hasIdentity.Load() }

// Ask starts the probe if need be, waits for it, and returns HasIdentity.
func (m *Machine) Ask(ctx context.Context) bool {
	m.startProbe()
	select {
	case <-m.answered:
	case <-ctx.Done():
	}
	return m.HasIdentity()
}

// Await runs work, which takes no context, and returns its result. If ctx ends
// first, Await returns and leaves work running.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// ConfigureTransport makes the transport of a vendor's credential library obey the client's settings.
func ConfigureTransport(env *schemes.Env, t *http.Transport) {
	t.DialContext = env.Dial
	t.DisableKeepAlives = true // it asks about once an hour, and nothing would close it
	t.TLSClientConfig = env.TLS.Clone()
	if roots := env.TLS.RootCAs; roots != nil {
		t.TLSClientConfig.RootCAs = roots.Clone() // the library may add to them
	}
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		u, err := uri.FromStdURL(r.URL)
		if err != nil || isMachineLocal(u) {
			return nil, err
		}
		return env.Proxy(u), nil
	}
}

// isMachineLocal reports a link-local or loopback address, as a metadata service
// has. Through a proxy, it would give the proxy's credentials.
func isMachineLocal(u *uri.URL) bool {
	address, err := netip.ParseAddr(u.Host())
	return err == nil && (address.IsLinkLocalUnicast() || address.IsLoopback() || address.Is6() && address.IsPrivate())
}
