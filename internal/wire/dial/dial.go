// Package dial opens every connection of a client: it resolves a name, checks
// the address, and connects to that same address, directly or by a proxy.
//
// It assumes that handlers reach the network in no other way.
package dial

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/proxy"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/auth"
	"github.com/fetch/fetch/internal/wire/secure"
	"github.com/fetch/fetch/schemes"
)

// Func has the shape of [net.Dialer.DialContext].
type Func = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer connects within a client's policy.
type Dialer struct {
	Raw        Func
	Resolver   *net.Resolver
	Timeout    time.Duration
	PublicOnly bool
	// TLS is for https proxies.
	TLS secure.Settings
	// MakeRoom, if set, closes idle connections. It is called once in every Room
	// dials, so that no more than that many pile up.
	MakeRoom func()
	Room     int

	logins auth.Memory
	dials  atomic.Int64
}

// Dial connects to address.
func (d *Dialer) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if d.MakeRoom != nil && d.dials.Add(1)%int64(d.Room) == 0 {
		d.MakeRoom()
	}
	return d.withTimeout(ctx, address, func(ctx context.Context) (net.Conn, error) {
		if d.PublicOnly {
			return d.dialPublic(ctx, network, address)
		}
		return d.Raw(ctx, network, address)
	})
}

// withTimeout calls connect within d.Timeout. It reports that timeout as a network error, unlike the caller's deadline.
func (d *Dialer) withTimeout(ctx context.Context, address string, connect func(context.Context) (net.Conn, error)) (net.Conn, error) {
	deadline := time.Now().Add(d.Timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := connect(limited)
	if timedOut := err != nil && ctx.Err() == nil && !time.Now().Before(deadline); timedOut {
		err = fault.New(fault.ErrNetwork, "no connection to %s within %s", address, d.Timeout)
	}
	if ctx.Err() == nil && fault.IsNetwork(err) {
		return nil, fault.Mark(fault.ErrUnreachable, err)
	}
	return conn, err
}

// dialPublic resolves the host, and connects only if all its addresses are public.
// It dials the addresses that it checked, so DNS rebinding gains nothing.
func (d *Dialer) dialPublic(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := d.Resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		if !isPublic(addr) {
			return nil, fault.New(fault.ErrBlocked, "%s is not a public address, and the policy allows no other", host)
		}
	}
	err = errors.New("the name has no address")
	deadline, _ := ctx.Deadline()
	for i, addr := range addrs {
		// One dead address must leave time for the others.
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(len(addrs)-i, 4)))
		var conn net.Conn
		conn, err = d.Raw(share, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64 leads to the IPv4 address within
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	isRoutable := addr.IsGlobalUnicast() && !addr.IsPrivate() && (!addr.Is6() || netip.MustParsePrefix("2000::/3").Contains(addr))
	if !isRoutable {
		return false
	}
	for _, special := range [...]string{
		"0.0.0.0/8", "240.0.0.0/4", // reserved
		"100.64.0.0/10",             // carrier-grade NAT
		"192.0.0.0/24", "2001::/23", // protocol assignments, Teredo among them
		"192.88.99.0/24", "2002::/16", // 6to4
		"198.18.0.0/15",                                                                   // benchmarking
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
	} {
		if netip.MustParsePrefix(special).Contains(addr) {
			return false
		}
	}
	return true
}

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
