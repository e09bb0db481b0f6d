package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxTries stays below the three failures after which strict servers lock an account.
	maxTries = 2
	// A proxy that has not refused a login within proxyTimeout has accepted it, and is waiting for the server.
	proxyTimeout = 3 * time.Second
)

// Account is one login at one server or proxy.
type Account struct {
	Origin string
	// Tenant tells apart the handlers that bring their own credentials. It is empty for the client's.
	Tenant     string
	Credential schemes.Credential
	AtProxy    bool
}

// Login tracks whether one account is accepted. Until that is known, it lets one request at a time try it. It is safe for concurrent use.
type Login struct {
	account Account
	// trying is a semaphore, held by the request that is trying the login. It is nil for
	// an anonymous one, which has no account that could be locked, and so need not wait.
	trying chan struct{}
	// known is closed once works or refusedErr is set.
	known chan struct{}

	// mu guards the rest.
	mu         sync.Mutex
	works      bool
	refusals   int
	refusedErr error
}

func newLogin(account Account) *Login {
	l := &Login{account: account, known: make(chan struct{})}
	if account.Credential != (schemes.Credential{}) {
		l.trying = make(chan struct{}, 1)
	}
	return l
}

// Try waits until the login may be sent, or is known to be wrong. Unless it
// fails, done must be given the outcome of the exchange.
func (l *Login) Try(ctx context.Context) (done func(error), err error) {
	works, refusedErr := l.state()
	switch {
	case works || refusedErr != nil:
		return func(error) {}, refusedErr
	case l.trying == nil:
		return l.note, nil
	}
	select {
	case l.trying <- struct{}{}:
		return l.beginTry(), nil
	case <-l.known:
		return l.Try(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// beginTry returns the function that ends a try. Once the result is known, that
// keeps the semaphore, so that the waiters all wake through known instead.
func (l *Login) beginTry() (done func(error)) {
	stop := func() bool { return false }
	if l.account.AtProxy {
		stop = time.AfterFunc(proxyTimeout, func() { l.note(nil) }).Stop
	}
	return func(err error) {
		stop()
		l.note(err)
		if works, refusedErr := l.state(); !works && refusedErr == nil {
			<-l.trying
		}
	}
}

func (l *Login) state() (works bool, refusedErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.works, l.refusedErr
}

// note records the result of an exchange that used the login.
func (l *Login) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byProxy := errors.Is(err, fault.ErrProxyLogin)
	switch {
	case l.works, l.refusedErr != nil:
	case fault.IsTransient(err), errors.Is(err, fault.ErrAskAgain), errors.Is(err, ErrNotTried):
	case errors.Is(err, schemes.ErrLogin) && byProxy == l.account.AtProxy:
		l.refuse(err)
	case l.isProvenBy(err):
		l.works = true
		close(l.known)
	}
}

// isProvenBy reports an outcome which shows that the login works. A missing file, or a redirect
// within the server, does not: a server may give those before it looks at the login.
func (l *Login) isProvenBy(outcome error) bool {
	if l.account.AtProxy {
		return isReply(outcome)
	}
	redirect, redirected := errors.AsType[*schemes.RedirectError](outcome)
	return outcome == nil || redirected && redirect.Location.Origin() != l.account.Origin
}

func (l *Login) refuse(err error) {
	l.refusals++
	if l.refusals == maxTries {
		l.refusedErr = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the login was refused twice: %w", err))
		close(l.known)
	}
}
