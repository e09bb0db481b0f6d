package dial

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const maxProxyReply = 64 << 10

// Tunnel connects to address through a proxy, or directly if via is nil.
func (d *Dialer) Tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if via == nil {
		return d.Dial(ctx, "tcp", address)
	}
	conn, err := d.withTimeout(ctx, address, func(ctx context.Context) (net.Conn, error) {
		if SpeaksHTTP(via) {
			return d.connect(ctx, via, address)
		}
		return d.socks(ctx, via, address)
	})
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

// SpeaksHTTP reports a proxy that takes requests, as well as giving tunnels. via may be nil.
func SpeaksHTTP(via *url.URL) bool {
	return via != nil && (via.Scheme == "http" || via.Scheme == "https")
}

func (d *Dialer) socks(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, forwarder{d})
	if err != nil {
		return nil, err
	}
	conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	if err != nil && strings.Contains(err.Error(), "authentication") { // package proxy has no type for it
		return nil, &schemes.StatusError{Message: "the proxy wants a login, or refused the one in its URL", Kind: fault.ErrProxyLogin}
	}
	return conn, err
}

// forwarder is a Dialer in the shape that package proxy wants.
type forwarder struct{ dialer *Dialer }

func (f forwarder) Dial(network, address string) (net.Conn, error) {
	return f.DialContext(context.Background(), network, address)
}

func (f forwarder) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return f.dialer.Dial(ctx, network, address)
}

// connect asks for a tunnel, and again on a new connection for each challenge that it can answer.
func (d *Dialer) connect(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	login := d.logins.ProxyLogin(via)
	for {
		conn, resp, err := d.askProxy(ctx, via, address, login.Field(http.MethodConnect, address))
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 == 2 {
			login.Remember()
			return conn, nil
		}
		conn.Close()
		refusal := &schemes.StatusError{Code: resp.StatusCode}
		refusal.Message = fmt.Sprintf("the proxy refused a tunnel: %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		if resp.StatusCode != http.StatusProxyAuthRequired {
			return nil, classifyRefusal(refusal)
		}
		if !login.Refused(refusal, resp.Header["Proxy-Authenticate"]) {
			return nil, refusal
		}
	}
}

func classifyRefusal(refusal *schemes.StatusError) error {
	switch code := refusal.Code; {
	case code/100 == 5:
		return &schemes.TransientError{Err: refusal}
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		refusal.Kind = fs.ErrPermission
	}
	return refusal
}

func (d *Dialer) askProxy(ctx context.Context, via *url.URL, address, login string) (net.Conn, *http.Response, error) {
	raw, err := d.Dial(ctx, "tcp", via.Host)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	if via.Scheme == "https" {
		conn, err = d.TLS.Handshake(ctx, raw, d.TLS.ProxyConfig(via.Hostname()))
	}
	var resp *http.Response
	if err == nil {
		resp, err = requestTunnel(conn, address, login)
	}
	if !stop() {
		return nil, nil, ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, nil, err
	}
	return conn, resp, nil
}

func requestTunnel(conn net.Conn, address, login string) (*http.Response, error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if login != "" {
		req.Header.Set("Proxy-Authorization", login)
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	// An FTP server speaks first, so nothing past the reply may be buffered.
	resp, err := http.ReadResponse(bufio.NewReader(bytewise{io.LimitReader(conn, maxProxyReply)}), req)
	if err != nil {
		return nil, fault.Mark(fault.ErrNetwork, fmt.Errorf("no usable reply to CONNECT: %w", err))
	}
	return resp, nil
}

type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }
