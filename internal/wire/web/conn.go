package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/secure"
	"github.com/fetch/fetch/schemes"
)

// connector opens a transport's connections. It makes the proxy tunnels, since net/http logs in to a proxy only by
// Basic. It also does the TLS, since [http1Conn] must see the decrypted bytes.
type connector struct {
	env *schemes.Env
	// protocols are those to offer in a TLS handshake.
	protocols []string
	// closer is nil unless they include HTTP/2.
	closer *closer
}

// connectError carries a failure to connect through net/http, and says that it needs no further classifying.
type connectError struct{ error }

func (c connector) plain(ctx context.Context, _, address string) (net.Conn, error) {
	socket, err := c.open(ctx, address)
	if err != nil {
		return nil, connectError{err}
	}
	return &http1Conn{Conn: socket}, nil
}

func (c connector) secured(ctx context.Context, _, address string) (net.Conn, error) {
	opened, err := c.open(ctx, address)
	if err != nil {
		return nil, connectError{err}
	}
	sender := &coalescingConn{Conn: opened}
	socket := &watchedConn{Conn: sender}
	conn, err := c.handshake(ctx, socket, address)
	if err != nil {
		socket.Close()
		return nil, connectError{err}
	}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		sender.coalesces, sender.Conn = true, c.closer.track(opened)
		return conn, nil
	}
	return &http1Conn{Conn: conn, beneathTLS: socket}, nil
}

func (c connector) open(ctx context.Context, address string) (net.Conn, error) {
	r := routeOf(ctx)
	if r.forwarder != nil {
		return c.env.Dial(ctx, "tcp", address)
	}
	return c.env.Connect(ctx, r.target, address)
}

func (c connector) handshake(ctx context.Context, socket net.Conn, address string) (*tls.Conn, error) {
	settings, r := secure.Of(c.env), routeOf(ctx)
	config := settings.Config(r.target.Host())
	config.NextProtos = c.protocols
	if r.forwarder != nil {
		config = settings.ProxyConfig(r.forwarder.Hostname())
	}
	limited, cancel := context.WithTimeout(ctx, c.env.ConnectTimeout)
	defer cancel()
	conn, err := settings.Handshake(limited, socket, config)
	header, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case notTLS && string(header.RecordHeader[:]) == "HTTP/":
		return nil, fault.New(schemes.ErrTLS, "the server does not speak TLS on this port; try http://")
	case err != nil && limited.Err() != nil:
		return nil, fault.Mark(fault.ErrUnreachable, fault.New(fault.ErrNetwork, "no TLS handshake with %s within %s", address, c.env.ConnectTimeout))
	}
	return conn, err
}

// http1Conn is a connection that speaks HTTP/1. It repairs the header of each response that it reads.
type http1Conn struct {
	net.Conn
	// beneathTLS is the socket under the TLS connection, or nil if there is no TLS.
	beneathTLS *watchedConn
	// replyIsNext is set before each request is written.
	replyIsNext atomic.Bool
	head        headerRepairer
}

func (c *http1Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.replyIsNext.Swap(false) {
		c.head = headerRepairer{at: inVersion, name: c.head.name}
	}
	c.head.repair(p[:n])
	return n, err
}

// watchedConn notes that it has been read to its end.
type watchedConn struct {
	net.Conn
	ended atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 && err != nil {
		c.ended.Store(true)
	}
	return n, err
}

// wrapBody gives resp a body whose errors distinguish a clean end, a lost connection and invalid chunks.
func (c *http1Conn) wrapBody(resp *http.Response) {
	switch {
	case len(resp.TransferEncoding) > 0:
		resp.Body = chunkedBody{resp.Body}
	case resp.ContentLength < 0 && c.beneathTLS != nil:
		resp.Body = &unframedBody{ReadCloser: resp.Body, socket: c.beneathTLS}
	}
}

// unframedBody has neither a length nor chunks, and ends where its connection does. A clean end has a TLS
// close_notify and a lost connection has none, but crypto/tls gives io.EOF for both. It reads no further after
// close_notify, so if the socket itself reached its end, the connection was lost.
type unframedBody struct {
	io.ReadCloser
	socket *watchedConn
}

func (b *unframedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF && b.socket.ended.Load() { //nolint:errorlint // only a bare EOF is a clean end
		err = fmt.Errorf("%w: the server gave no length, and did not close TLS", schemes.ErrUnconfirmed)
	}
	return n, err
}
