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

// Login tells a user which credentials a request had. It holds no secret.
type Login struct {
	// Source is where they came from. It is empty if there were none.
	Source string
	// Searched is where none were found. It is empty if the policy forbade looking.
	Searched string
	// Ambient says that the caller did not name them.
	Ambient bool
}

// These are the logins that a program names.
var (
	FromConfig = Login{Source: "the scheme's Config"}
	FromHeader = Login{Source: "the Authorization header"}
)

// CallerLogsIn reports that req brings a login, which takes the place of any other.
func CallerLogsIn(req *schemes.Request) bool { return req.Header.Get("Authorization") != "" }

// Unsigned is the [web.Message.Sign] that adds nothing.
func Unsigned(*http.Request) error { return nil }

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

// Unusable reports that the credentials could not be had. It keeps only the text of
// cause, since a missing key file must not pass for a missing object.
func (l Login) Unusable(cause error) error {
	err := fmt.Errorf("the credentials from %s cannot be used: %.600s", l.Source, cause.Error())
	if fault.IsNetwork(cause) {
		return &schemes.TransientError{Err: fault.Mark(fault.ErrNetwork, err)}
	}
	return l.mark(fault.Mark(schemes.ErrLogin, err))
}

// Bearer returns a [web.Message.Sign] that asks for a token on each attempt.
func (l Login) Bearer(token func(context.Context) (string, error)) func(*http.Request) error {
	return func(r *http.Request) error {
		value, err := token(r.Context())
		if err == nil && !httpguts.ValidHeaderFieldValue(value) {
			err = errors.New("the token has a line break or a control character")
		}
		if err != nil {
			return l.Unusable(err)
		}
		r.Header.Set("Authorization", "Bearer "+value)
		return nil
	}
}

// Machine is the cloud machine that the program may be on, whose identity is the last
// resort. Off the cloud, asking for that takes seconds. So it is asked only when a store
// wants credentials, and only once. It is safe for concurrent use.
type Machine struct {
	startProbe  func()
	answered    chan struct{}
	hasIdentity atomic.Bool
}

const machinePatience = 5 * time.Second

// NewMachine takes a probe that gives up when its context ends. No call's cancellation ends that.
func NewMachine(probe func(context.Context) error) *Machine {
	m := &Machine{answered: make(chan struct{})}
	m.startProbe = sync.OnceFunc(func() {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), machinePatience)
			defer cancel()
			m.hasIdentity.Store(probe(ctx) == nil)
			close(m.answered)
		}()
	})
	return m
}

// HasIdentity reports that the machine is known to have one.
func (m *Machine) HasIdentity() bool { return m.hasIdentity.Load() }

// Ask is HasIdentity, once the machine has answered.
func (m *Machine) Ask(ctx context.Context) bool {
	m.startProbe()
	select {
	case <-m.answered:
	case <-ctx.Done():
	}
	return m.HasIdentity()
}

// MayMend reports that a request with no credentials was denied, and that the machine has some. m may be nil.
func (m *Machine) MayMend(ctx context.Context, resp *http.Response, sent Login) bool {
	isDenied := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
	return m != nil && isDenied && sent.Source == "" && m.Ask(ctx)
}

// Await waits for work that takes no context, or leaves it to end by itself.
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

// Lend makes the transport of a vendor's credential library obey the client's settings.
func Lend(env *schemes.Env, t *http.Transport) {
	t.DialContext = env.Dial
	t.DisableKeepAlives = true // it asks about once an hour, and nothing would close it
	t.TLSClientConfig = env.TLS.Clone()
	if roots := env.TLS.RootCAs; roots != nil {
		t.TLSClientConfig.RootCAs = roots.Clone() // the library may add to them
	}
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		u, err := uri.FromStdURL(r.URL)
		if err != nil || isOnMachine(u) {
			return nil, err
		}
		return env.Proxy(u), nil
	}
}

// isOnMachine reports an address at which a proxy would find its own identity.
func isOnMachine(u *uri.URL) bool {
	address, err := netip.ParseAddr(u.Host())
	return err == nil && (address.IsLinkLocalUnicast() || address.IsLoopback() || address.Is6() && address.IsPrivate())
}
