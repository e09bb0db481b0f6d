package sftp

import (
	"context"
	"net"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/schemes"
)

// account identifies one user on one server.
type account struct {
	origin     string
	credential schemes.Credential
}

// session is one SSH connection. One call uses it at a time. pkg/sftp takes no context, so a call is interrupted
// by closing the socket.
type session struct {
	pool     *pool
	account  account
	socket   net.Conn
	secure   *ssh.Client
	client   *sftp.Client
	progress progress
	refusals refusals
	requests *requestStream
	replies  *replyStream
	// unbind stops the call's context from closing the socket. It reports false if that has happened.
	unbind func() bool
	// changedServer says that the current call has asked the server to change something, so it cannot safely be repeated on
	// another session.
	changedServer bool
	// renames says that the server has been seen to rename a file.
	renames bool
	// writeRate is the speed of its last upload, in bytes a second.
	writeRate int64
	// copies is nil until the first copy. refusesChannel says that the server allows no such second channel.
	copies         *copyChannel
	refusesChannel bool
}

// pool opens sessions, and keeps them for reuse.
type pool struct {
	config Config
	given  givenKeys
	env    *schemes.Env
	idle   *wirepool.Pool[account, *session]
	// passwordWorked maps an account to true once its password has been accepted, or
	// to false if so far the server has only hung up on it.
	passwordWorked sync.Map
}

// work is what a call does with a session. name is the path on the server.
type work func(s *session, name string) error

// run calls do with a session, and then releases that.
func (p *pool) run(ctx context.Context, req *schemes.Request, do work) error {
	s, err := p.begin(ctx, req, do)
	if err == nil {
		s.release(false)
	}
	return err
}

// begin calls do with a session, which the caller must release if there is no error. If an idle session turns out
// to be dead, it starts again on another without spending a retry.
func (p *pool) begin(ctx context.Context, req *schemes.Request, do work) (*session, error) {
	name, err := remotePath(req.URL)
	for err == nil {
		s, reused := p.idle.Get(account{req.URL.Origin(), req.Credential})
		if !reused {
			if s, err = p.login(ctx, req); err != nil {
				break
			}
		}
		s.changedServer, s.unbind = false, context.AfterFunc(ctx, s.close)
		s.progress.reportTo(req.Alive)
		s.refusals.reportTo(req.Replied)
		if err = do(s, name); err == nil {
			return s, nil
		}
		s.refusals.report(err)
		var lost bool
		lost, err = explain(err)
		diedWhileIdle := reused && lost && !s.changedServer
		if diedWhileIdle {
			err = ctx.Err() // nil, so the loop goes on, unless the call is cancelled
		}
		s.release(lost)
	}
	return nil, err
}

// release returns the session to the pool, or closes it if its connection is lost or its call was cancelled.
func (s *session) release(lost bool) {
	s.progress.reportTo(nil)
	s.refusals.reportTo(nil)
	if cancelled := !s.unbind(); cancelled || lost {
		s.close()
		return
	}
	s.pool.idle.Put(s.account, s)
}

func (s *session) close() { s.socket.Close() }
