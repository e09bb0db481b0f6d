package ftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/dial"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var errNoTunnel = errors.New("the proxy gives no tunnel")

// route calls byFTP or, if an HTTP proxy refuses CONNECT, byGateway. The proxy then sees all that it fetches, so a
// URL that asks for TLS fails instead.
func (h *handler) route(req *schemes.Request, byFTP, byGateway func() error) error {
	account := h.pool.account(req)
	if !account.usesGateway.Load() {
		err := byFTP()
		if !errors.Is(err, errNoTunnel) {
			return err
		}
		if req.URL.Scheme() != "ftp" || h.pool.requireTLS {
			return fmt.Errorf("%w; FTP with TLS needs one", err)
		}
	}
	err := byGateway()
	if err == nil {
		account.usesGateway.Store(true)
	} else if isRefusal(err) {
		return fmt.Errorf("proxy %s, which gives no tunnel: %w", h.pool.env.Proxy(req.URL).Host, err)
	}
	return err
}

// connect opens a TCP connection. It marks an HTTP proxy's refusal of CONNECT with errNoTunnel.
func (p *pool) connect(ctx context.Context, u *uri.URL, address string) (net.Conn, error) {
	conn, err := p.env.Connect(ctx, u, address)
	if err != nil && p.isRefusedTunnel(u, err) {
		return nil, fault.Mark(errNoTunnel, err)
	}
	return conn, err
}

// isRefusedTunnel reports whether err says that u's HTTP proxy does not allow CONNECT, so that a GET might work.
func (p *pool) isRefusedTunnel(u *uri.URL, err error) bool {
	if !dial.SpeaksHTTP(p.env.Proxy(u)) {
		return false
	}
	status, answered := errors.AsType[*schemes.StatusError](err)
	if !answered { // some hang up
		return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	}
	switch status.Code {
	case http.StatusProxyAuthRequired, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false // a GET would fail in the same way
	}
	return true
}
