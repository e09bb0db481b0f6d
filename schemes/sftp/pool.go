package sftp

import (
	"context"
	"net"

	"github.com/pkg/sftp"

	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/schemes"
)

type account struct {
	origin     string
	credential schemes.Credential
}

// session is one SSH connection, with one owner at a time. pkg/sftp takes no
// context, so a call is interrupted by closing the socket.
type session struct {
	pool     *pool
	account  account
	socket   net.Conn
	client   *sftp.Client
	pulse    pulse
	refusals refusals
	requests *requestStream
	replies  *replyStream
	unbind   func() bool
	// touched says that the present work cannot simply be repeated.
	touched bool
	// renames says that the server has been seen to rename a file.
	renames bool
	// writeRate is the bytes a second of its last upload.
	writeRate int64
}

// pool keeps sessions for reuse.
type pool struct {
	config  Config
	env     *schemes.Env
	lessons lessons
	idle    *wirepool.Pool[account, *session]
}

func newPool(config Config, env *schemes.Env) pool {
	return pool{config: config, env: env, idle: wirepool.New[account](4*env.Connections, (*session).close)}
}

type work func(s *session, name string) error

func (p *pool) run(ctx context.Context, req *schemes.Request, do work) error {
	s, err := p.begin(ctx, req, do)
	if err == nil {
		s.release(false)
	}
	return err
}

// begin starts work on a session, which the caller then releases.
func (p *pool) begin(ctx context.Context, req *schemes.Request, do work) (*session, error) {
	name, err := remotePath(req.URL)
	for err == nil {
		s, reused := p.idle.Get(account{req.URL.Origin(), req.Credential})
		if !reused {
			if s, err = p.login(ctx, req); err != nil {
				break
			}
		}
		s.touched, s.unbind = false, context.AfterFunc(ctx, s.close)
		s.pulse.reportTo(req.Alive)
		s.refusals.reportTo(req.Replied)
		if err = do(s, name); err == nil {
			return s, nil
		}
		s.refusals.report(err)
		var lost bool
		lost, err = explain(err)
		if reused && lost && !s.touched {
			err = ctx.Err() // it had died while it was idle
		}
		s.release(lost)
	}
	return nil, err
}

func (s *session) release(lost bool) {
	s.pulse.reportTo(nil)
	s.refusals.reportTo(nil)
	if cancelled := !s.unbind(); cancelled || lost {
		s.close()
		return
	}
	s.pool.idle.Put(s.account, s)
}

func (s *session) close() { s.socket.Close() }
