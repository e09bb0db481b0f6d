package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// A body with neither a length nor chunks ends where its connection does. TLS
// tells that from a cut by a closing alert, but crypto/tls gives io.EOF for
// both. It reads no further after the alert, so a socket that met its own end
// was cut.

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// watchedConn notes that it has been read to its end.
type watchedConn struct {
	net.Conn
	ended atomic.Bool
}

func watchingEnds(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{Conn: conn}, nil
	}
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 && err != nil {
		c.ended.Store(true)
	}
	return n, err
}

// provingEnd makes a round trip whose body does not take a cut for its end.
func provingEnd(transport *http.Transport, r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return transport.RoundTrip(r)
	}
	var socket atomic.Pointer[watchedConn]
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { socket.Store(socketOf(got.Conn)) }}
	resp, err := transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	if err == nil && endsWithConnection(resp) && socket.Load() != nil {
		resp.Body = &unframedBody{ReadCloser: resp.Body, socket: socket.Load()}
	}
	return resp, err
}

func socketOf(conn net.Conn) *watchedConn {
	secure, ok := conn.(*tls.Conn)
	if ok {
		return socketOf(secure.NetConn())
	}
	socket, _ := conn.(*watchedConn)
	return socket
}

func endsWithConnection(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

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
