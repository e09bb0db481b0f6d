package dial

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const maxProxyReply = 64 << 10

// Tunnel connects to address through a proxy, or directly if via is nil.
func (d *Dialer) Tunnel(ctx context.Context, via *url.URL, config *tls.Config, address string) (net.Conn, error) {
	if via == nil {
		return d.Dial(ctx, "tcp", address)
	}
	conn, err := d.bounded(ctx, address, func(ctx context.Context) (net.Conn, error) {
		if via.Scheme == "http" || via.Scheme == "https" {
			return d.connect(ctx, via, config, address)
		}
		return d.socks(ctx, via, address)
	})
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func (d *Dialer) socks(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, forwarder{d})
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// forwarder is a Dialer in the shape that package proxy wants.
type forwarder struct{ dialer *Dialer }

func (f forwarder) Dial(network, address string) (net.Conn, error) {
	return f.DialContext(context.Background(), network, address)
}

func (f forwarder) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return f.dialer.Dial(ctx, network, address)
}

func (d *Dialer) connect(ctx context.Context, via *url.URL, config *tls.Config, address string) (net.Conn, error) {
	raw, err := d.Dial(ctx, "tcp", via.Host)
	if err != nil {
		return nil, err
	}
	conn := raw
	if via.Scheme == "https" {
		config = config.Clone()
		config.ServerName, config.NextProtos = via.Hostname(), nil
		conn = tls.Client(raw, config)
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	err = requestTunnel(conn, via, address)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, via *url.URL, address string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// An FTP server speaks first, so nothing past the reply may be buffered.
	resp, err := http.ReadResponse(bufio.NewReader(bytewise{io.LimitReader(conn, maxProxyReply)}), req)
	if err != nil {
		return fault.Mark(fault.ErrNetwork, fmt.Errorf("no usable reply to CONNECT: %w", err))
	}
	return TunnelRefusal(resp.StatusCode)
}

type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }

// TunnelRefusal returns the error, if any, that a reply to CONNECT stands for.
func TunnelRefusal(code int) error {
	refusal := &schemes.StatusError{Code: code, Message: fmt.Sprintf("the proxy refused a tunnel: %d %s", code, http.StatusText(code))}
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 5:
		return &schemes.TransientError{Err: refusal}
	case code == http.StatusProxyAuthRequired, code == http.StatusUnauthorized, code == http.StatusForbidden:
		refusal.Kind = fs.ErrPermission
	}
	return refusal
}
