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

// resyncTimeout bounds the wait for the replies to an aborted transfer.
const resyncTimeout = 2 * time.Second

var errCannotGoHome = errors.New("the server gives no way back to the login folder")

// session is one control connection, logged in. One call uses it at a time.
type session struct {
	pool    *pool
	account *account
	socket  net.Conn
	control *control
	adapter *adapter
	conn    *ftp.ServerConn
	tls     *tls.Config

	// home is the login folder, or "" until it is needed. leftHome says that the current folder is another.
	home     string
	leftHome bool
	// removingIn, if not empty, is the URL path of the current folder, where the last call removed a listed file.
	removingIn string
	// aborted says that a transfer was closed early, and that its replies are unread.
	aborted bool
	// unusable says that the session's state is in doubt, so it must not go back to the pool.
	unusable bool

	// transfers, which counts the files and listings that were read, and portAskedAt serve [session.askPortEarly].
	transfers   int
	portAskedAt time.Time
	// afterDataDial, if set, is called once a data connection is open, before the command that uses it.
	afterDataDial func()

	lease
}

// lease is the part of a session's state that lasts for one call. It is reset when the session is released.
type lease struct {
	ctx context.Context
	url *uri.URL
	// interrupt closes the sockets, unless unbind has been called.
	interrupt context.CancelFunc
	unbind    func() bool
	transfer
	// transferred says that the server accepted a transfer, or was asked to change something. From then on, the call
	// cannot safely be repeated on another session.
	transferred bool
	// stored says that the server confirmed a STOR.
	stored bool
}

// bind starts a lease, and makes the end of ctx close the sockets. The library's own context covers only dialling.
func (s *session) bind(ctx context.Context, req *schemes.Request) {
	s.lease = lease{url: req.URL}
	s.ctx, s.interrupt = context.WithCancel(ctx)
	s.unbind = context.AfterFunc(s.ctx, func() { s.socket.Close() })
	s.control.alive, s.control.ctx = req.Alive, ctx
}

// release ends the lease. It returns the session to the pool if it can be reused, and otherwise closes it.
func (s *session) release() {
	notCancelled := s.unbind()
	s.interrupt()
	s.lease, s.control.reporter = lease{}, reporter{}
	s.control.ctx = context.Background()
	isReusable := notCancelled && !s.unusable && s.control.err == nil
	if isReusable {
		s.pool.idle.Put(s.account, s)
	} else {
		s.socket.Close()
	}
}

// quit logs out and closes the connection, without waiting for the server.
func (s *session) quit() {
	_ = s.socket.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	s.control.ahead = nil // so that QUIT waits for no earlier reply
	_ = s.conn.Quit()     // it closes the socket, whatever fails
}

// refresh restores a pooled session to its state just after login.
func (s *session) refresh() error {
	if s.aborted {
		s.aborted = false
		s.resync()
	}
	s.dropStalePort()
	s.removingIn = ""
	s.startGoingHome()
	return s.control.err
}

// resync discards the replies to an aborted transfer, by reading up to the reply to a NOOP. Some servers send one
// reply, others two, and pure-ftpd over TLS sends none.
func (s *session) resync() {
	c := s.control
	_ = c.SetReadDeadline(time.Now().Add(min(resyncTimeout, c.pipelineTimeout)))
	_, _ = c.receive() // c.err keeps any failure
	c.issue("NOOP")
	_, _ = c.receiveUntil(func(r reply) bool { return r.code == 200 })
	_ = c.SetReadDeadline(time.Time{})
}
