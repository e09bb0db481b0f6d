package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const resyncPatience = 2 * time.Second

var errAstray = errors.New("the server gives no way back to the login folder")

// session is one login. It has one owner at a time.
type session struct {
	pool    *pool
	account *account
	socket  net.Conn
	control *control
	adapter *adapter
	conn    *ftp.ServerConn
	tls     *tls.Config

	// home is the login folder, once it is needed, and away says that the
	// session has left it.
	home string
	away bool
	// aborted says that a transfer was given up, and its replies are unread.
	aborted bool
	// spent says that the session must not be used again.
	spent bool

	filesRead   int
	portAskedAt time.Time
	// dialled, if set, is called between a data connection and its command.
	dialled func()

	lease
}

// lease is a session's state for its present owner.
type lease struct {
	ctx context.Context
	url *uri.URL
	// interrupt closes the sockets, unless unbind has been called.
	interrupt context.CancelFunc
	unbind    func() bool
	transfer
	// transferred says that the server accepted a transfer, or was asked for a
	// change, so work on the session cannot simply be repeated.
	transferred bool
	// stored says that the server confirmed a STOR.
	stored bool
}

// bind ties the sockets to ctx. The library's own context covers dialling alone.
func (s *session) bind(ctx context.Context, req *schemes.Request) {
	s.lease = lease{url: req.URL}
	s.ctx, s.interrupt = context.WithCancel(ctx)
	s.unbind = context.AfterFunc(s.ctx, func() { s.socket.Close() })
	s.control.alive, s.control.ctx = req.Alive, ctx
}

// release ends the lease, and keeps the session if it is sound.
func (s *session) release() {
	intact := s.unbind()
	s.interrupt()
	s.lease, s.control.reporter = lease{}, reporter{}
	s.control.ctx = context.Background()
	if intact && !s.spent && s.control.err == nil {
		s.pool.idle.Put(s.account, s)
	} else {
		s.socket.Close()
	}
}

func (s *session) quit() {
	_ = s.socket.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	s.control.ahead = nil // so that QUIT waits for no earlier reply
	_ = s.conn.Quit()     // it closes the socket, whatever fails
}

// refresh puts a pooled session back as it was after login.
func (s *session) refresh() error {
	if s.aborted {
		s.aborted = false
		s.resync()
	}
	s.dropStalePort()
	s.goHome(errAstray)
	return s.control.err
}

// resync reads up to a NOOP's reply, since an aborted transfer gets one reply
// from some servers, two from others, and none from pure-ftpd over TLS.
func (s *session) resync() {
	c := s.control
	_ = c.SetReadDeadline(time.Now().Add(min(resyncPatience, c.pipelinePatience)))
	_, _ = c.receive() // c.err keeps any failure
	c.issue("NOOP")
	_, _ = c.receiveUntil(func(r reply) bool { return r.code == 200 })
	_ = c.SetReadDeadline(time.Time{})
}
