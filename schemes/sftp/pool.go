package sftp

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

const idleTimeout = 30 * time.Second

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
	expiry   *time.Timer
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

	// mu guards the fields below.
	mu     sync.Mutex
	idle   []*session
	closed bool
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
		s := p.takeIdle(account{req.URL.Origin(), req.Credential})
		reused := s != nil
		if !reused {
			if s, err = p.login(ctx, req); err != nil {
				break
			}
		}
		s.touched, s.unbind = false, context.AfterFunc(ctx, func() { s.socket.Close() })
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

func (p *pool) takeIdle(a account) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, s := range slices.Backward(p.idle) {
		if s.account == a && s.expiry.Stop() {
			p.idle = slices.Delete(p.idle, i, i+1)
			return s
		}
	}
	return nil
}

func (s *session) release(lost bool) {
	s.pulse.reportTo(nil)
	s.refusals.reportTo(nil)
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.unbind() || lost || p.closed || len(p.idle) >= 4*p.env.Connections {
		s.socket.Close()
		return
	}
	p.idle = append(p.idle, s)
	s.expiry = time.AfterFunc(idleTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = slices.DeleteFunc(p.idle, func(other *session) bool { return other == s })
		s.socket.Close()
	})
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.expiry.Stop()
		s.socket.Close()
	}
	p.idle = nil
}
