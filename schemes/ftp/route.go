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

// route speaks FTP if it can, and otherwise leaves that to the proxy. A proxy
// sees all that it fetches, so it never gets a URL that asks for TLS.
func (h *handler) route(req *schemes.Request, byFTP, byGateway func() error) error {
	account := h.pool.account(req)
	if !account.byGateway.Load() {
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
		account.byGateway.Store(true)
	} else if isRefusal(err) {
		return fmt.Errorf("proxy %s, which gives no tunnel: %w", h.pool.env.Proxy(req.URL).Host, err)
	}
	return err
}

// connect marks a failure that is an HTTP proxy's refusal to give a tunnel.
func (p *pool) connect(ctx context.Context, u *uri.URL, address string) (net.Conn, error) {
	conn, err := p.env.Connect(ctx, u, address)
	if err != nil && dial.SpeaksHTTP(p.env.Proxy(u)) && deniesTunnel(err) {
		return nil, fault.Mark(errNoTunnel, err)
	}
	return conn, err
}

func deniesTunnel(err error) bool {
	status, answered := errors.AsType[*schemes.StatusError](err)
	if !answered { // some hang up
		return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	}
	switch status.Code {
	case http.StatusProxyAuthRequired, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false // a GET would meet the same
	}
	return true
}
