package standing

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// maxTries stays below the three failures after which strict servers lock an account.
const maxTries = 2

// Account is one login at one server or proxy.
type Account struct {
	Origin     string
	Credential schemes.Credential
	AtProxy    bool
}

// Login is whether one account is accepted. It is safe for concurrent use.
type Login struct {
	atProxy bool
	// tries holds a token for each try that is under way or was refused. It is nil
	// for a visitor, who has no account to lock, and so need not wait.
	tries chan struct{}
	// known is closed once works or verdict is set.
	known chan struct{}

	// mu guards the rest.
	mu       sync.Mutex
	works    bool
	refusals int
	verdict  error
}

func newLogin(account Account) *Login {
	l := &Login{atProxy: account.AtProxy, known: make(chan struct{})}
	if account.Credential != (schemes.Credential{}) {
		l.tries = make(chan struct{}, maxTries)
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
	case l.tries == nil:
		return func(err error) { l.note(err) }, nil
	}
	select {
	case l.tries <- struct{}{}:
		return l.endTry, nil
	case <-l.known:
		return l.Try(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *Login) state() (works bool, verdict error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.works, l.verdict
}

func (l *Login) endTry(err error) {
	if !l.note(err) {
		<-l.tries
	}
}

func (l *Login) note(err error) (refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byProxy := errors.Is(err, fault.ErrProxyLogin)
	switch {
	case l.works || l.verdict != nil:
		return !l.works
	case fault.IsTransient(err), errors.Is(err, fault.ErrAskAgain), errors.Is(err, ErrNotTried), byProxy && !l.atProxy:
		return false // nobody has judged this login
	case errors.Is(err, schemes.ErrLogin) && byProxy == l.atProxy:
		l.refuse(err)
		return true
	case isReply(err):
		l.works = true
		close(l.known)
	}
	return false
}

func (l *Login) refuse(err error) {
	l.refusals++
	if l.refusals == maxTries {
		l.verdict = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the login was refused twice: %w", err))
		close(l.known)
	}
}
