package ftp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/schemes"
)

const (
	maxIdle     = 64
	maxAccounts = 4096
)

// account is one login on one server.
type account struct {
	quirks quirks
	// Until a login has worked, logins take turns. So a wrong password is not
	// tried many times at once, and a later 530 can only mean a full server.
	turn   chan struct{}
	proven atomic.Bool
	// byGateway says that the proxy gives no tunnel there, but serves its URLs.
	byGateway atomic.Bool
	// loginTime is the duration of the latest login.
	loginTime atomic.Int64
}

type accountKey struct {
	origin     string
	credential schemes.Credential
}

// pool keeps logged-in sessions for reuse.
type pool struct {
	env        *schemes.Env
	requireTLS bool
	idle       *wirepool.Pool[*account, *session]

	// mu guards accounts.
	mu       sync.Mutex
	accounts map[accountKey]*account
}

func newPool(env *schemes.Env, requireTLS bool) pool {
	return pool{env: env, requireTLS: requireTLS, idle: wirepool.New[*account](max(maxIdle, env.Connections), (*session).quit)}
}

// run does work on a session.
func (p *pool) run(ctx context.Context, req *schemes.Request, work func(*session) error) error {
	s, err := p.begin(ctx, req, work)
	if err == nil {
		s.release()
	}
	return err
}

// begin starts work on a session, which the caller then releases. Finding that
// an idle session has died, or that a server has a quirk, costs no attempt.
func (p *pool) begin(ctx context.Context, req *schemes.Request, work func(*session) error) (*session, error) {
	if hasControl(req.Credential.User + req.Credential.Password) {
		return nil, fault.Invalid("an FTP user or password cannot hold a control character")
	}
	a := p.account(req)
	for {
		s, reused := p.idle.Get(a)
		var err error
		if reused {
			s.bind(ctx, req)
			err = s.refresh()
			s.control.reporter.replied = req.Replied // what refresh reads is the last owner's
		} else {
			s, err = p.login(ctx, req, a)
		}
		if err == nil {
			if err = work(s); err == nil {
				return s, nil
			}
		}
		stale := reused && s.control.err != nil && !s.transferred
		if s != nil {
			s.control.reporter.reportFailure(err)
			s.release()
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !stale && !errors.Is(err, errNoPipelining) {
			return nil, err
		}
	}
}

func (p *pool) account(req *schemes.Request) *account {
	key := accountKey{req.URL.Origin(), req.Credential}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accounts[key] == nil {
		if p.accounts == nil || len(p.accounts) >= maxAccounts {
			p.accounts = map[accountKey]*account{}
		}
		p.accounts[key] = &account{turn: make(chan struct{}, 1)}
	}
	return p.accounts[key]
}
