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
	// A proxy that has not refused within this time is waiting for the server.
	proxyPatience = 3 * time.Second
)

// Account is one login at one server or proxy.
type Account struct {
	Origin     string
	Credential schemes.Credential
	AtProxy    bool
}

// Login is whether one account is accepted. It is safe for concurrent use.
type Login struct {
	account Account
	// turn is held by the try that is under way. It is nil for a visitor, who has
	// no account to lock, and so need not wait.
	turn chan struct{}
	// known is closed once works or verdict is set.
	known chan struct{}

	// mu guards the rest.
	mu       sync.Mutex
	works    bool
	refusals int
	verdict  error
}

func newLogin(account Account) *Login {
	l := &Login{account: account, known: make(chan struct{})}
	if account.Credential != (schemes.Credential{}) {
		l.turn = make(chan struct{}, 1)
	}
	return l
}

// Try waits until the login may be sent, or is known to be wrong. Unless it
// fails, done must be given the outcome of the exchange.
func (l *Login) Try(ctx context.Context) (done func(error), err error) {
	works, verdict := l.state()
	switch {
	case works || verdict != nil:
		return func(error) {}, verdict
	case l.turn == nil:
		return l.note, nil
	}
	select {
	case l.turn <- struct{}{}:
		return l.beginTurn(), nil
	case <-l.known:
		return l.Try(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// beginTurn keeps the turn for good once the login is known, so that none is left to take.
func (l *Login) beginTurn() (done func(error)) {
	stop := func() bool { return false }
	if l.account.AtProxy {
		stop = time.AfterFunc(proxyPatience, func() { l.note(nil) }).Stop
	}
	return func(err error) {
		stop()
		l.note(err)
		if works, verdict := l.state(); !works && verdict == nil {
			<-l.turn
		}
	}
}

func (l *Login) state() (works bool, verdict error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.works, l.verdict
}

func (l *Login) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byProxy := errors.Is(err, fault.ErrProxyLogin)
	switch {
	case l.works, l.verdict != nil:
	case fault.IsTransient(err), errors.Is(err, fault.ErrAskAgain), errors.Is(err, ErrNotTried):
	case errors.Is(err, schemes.ErrLogin) && byProxy == l.account.AtProxy:
		l.refuse(err)
	case l.isProvenBy(err):
		l.works = true
		close(l.known)
	}
}

// isProvenBy leaves out a missing file and a redirect within the server, which
// it may answer before it looks at the login.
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
		l.verdict = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the login was refused twice: %w", err))
		close(l.known)
	}
}
