package sftp

import (
	"context"
	"errors"
	"sync"
	"time"

	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/schemes"
)

// deadlockTimeout is how long a call waits for connections that nobody is using. Its caller may be the one that holds them.
const deadlockTimeout = time.Second

// account identifies one user on one server. Only the calls of one account share a connection.
type account struct {
	origin     string
	credential schemes.Credential
}

// pool gives each call a session on a connection, and keeps connections for reuse.
type pool struct {
	config Config
	given  givenKeys
	env    *schemes.Env
	// idle has the connections that no session uses.
	idle *wirepool.Pool[account, *connection]
	// passwordWorked maps an account to true once its password has been accepted, or
	// to false if so far the server has only hung up on it.
	passwordWorked sync.Map

	// mu guards the maps, their values, and the load of every connection.
	mu     sync.Mutex
	groups map[account]*group
	limits map[account]limits
}

// work is what a call does with a session. name is the path on the server.
type work func(s *session, name string) error

// run calls do with a session, and then releases that.
func (p *pool) run(ctx context.Context, req *schemes.Request, n need, do work) error {
	s, err := p.begin(ctx, req, n, do)
	if err == nil {
		s.release()
	}
	return err
}

// begin calls do with a session, which the caller must release if there is no error. After a failure that
// may be due to an old or a shared connection, it starts again without spending a retry, unless something has been changed.
func (p *pool) begin(ctx context.Context, req *schemes.Request, n need, do work) (*session, error) {
	name, err := remotePath(req.URL)
	for err == nil {
		var s *session
		if s, err = p.startSession(ctx, req, n); err != nil {
			break
		}
		if err = do(s, name); err == nil {
			return s, nil
		}
		var mayPass bool
		if errors.Is(err, errOutgrown) {
			n.size, mayPass = s.size, true
		} else {
			mayPass, err = s.explain(err)
		}
		if mayPass && !s.changedServer {
			err = ctx.Err() // nil, so the loop goes on, unless the call is cancelled
		}
		s.release()
		if n.role == writer {
			s.awaitLastReplies()
		}
	}
	return nil, err
}

// acquire waits for a place on a connection.
func (p *pool) acquire(ctx context.Context, req *schemes.Request, n need) (*place, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// If the client lets in no more calls than connections, any beyond those are ones that must not wait.
	pl := &place{need: n, ctx: ctx, request: req, settled: make(chan struct{}), isUrgent: p.env.StoreConnections <= p.env.Connections}
	p.update(account{req.URL.Origin(), req.Credential}, func(g *group) { pl.account, g.waiting = g.account, append(g.waiting, pl) })
	ticks := time.NewTicker(max(min(p.env.StallTimeout/4, deadlockTimeout/4), time.Millisecond))
	defer ticks.Stop()
	for {
		select {
		case <-pl.settled:
			return pl, pl.err
		case <-ticks.C:
			req.Alive() // the login and the calls that it waits for have timers of their own
			p.update(pl.account, (*group).breakDeadlock)
		case <-ctx.Done():
			p.release(pl)
			return nil, ctx.Err()
		}
	}
}

// release gives up a place, or the wait for one.
func (p *pool) release(pl *place) { p.update(pl.account, func(g *group) { g.remove(pl) }) }

// update changes the group of an account, and then lets in the calls that have room.
func (p *pool) update(a account, change func(*group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.groups[a]
	if g == nil {
		g = &group{pool: p, account: a}
		p.groups[a] = g
	}
	change(g)
	g.admit()
	if g.retireUnused() {
		delete(p.groups, a)
	}
}
