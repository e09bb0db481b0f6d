package cli

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/uri"
)

// This file has the flags that say where a connection may go.

// proxySetting returns the value for [fetch.Config.Proxy]. As in curl, an empty --proxy means no proxy.
func (f *flags) proxySetting() string {
	if f.isOn("proxy") {
		return cmp.Or(f.proxy, "direct")
	}
	return ""
}

// route dials as --resolve, --ipv4 and --ipv6 say.
type route struct {
	family string
	// addresses has the addresses for each "host:port", where the host may be "*".
	addresses map[string][]netip.Addr
}

// route returns nil if the flags say nothing.
func (f *flags) route() (*route, error) {
	r := &route{family: "tcp", addresses: map[string][]netip.Addr{}}
	switch {
	case f.ipv4:
		r.family = "tcp4"
	case f.ipv6:
		r.family = "tcp6"
	case len(f.resolve) == 0:
		return nil, nil
	}
	for _, value := range f.resolve {
		name, addrs, err := parseResolve(value)
		if err != nil {
			return nil, err
		}
		r.addresses[name] = append(r.addresses[name], addrs...)
	}
	return r, nil
}

// parseResolve reads HOST:PORT:ADDRESS[,ADDRESS...].
func parseResolve(value string) (name string, addrs []netip.Addr, err error) {
	malformed := usage("write --resolve HOST:PORT:ADDRESS, as in example.org:443:192.0.2.1")
	host, rest, _ := strings.Cut(strings.TrimPrefix(value, "+"), ":")
	portText, list, _ := strings.Cut(rest, ":")
	port, portErr := strconv.ParseUint(portText, 10, 16)
	u, hostErr := uri.Parse("http://" + host)
	if portErr != nil || hostErr != nil || strings.ContainsAny(host, `/\?#@`) {
		return "", nil, malformed
	}
	for text := range strings.SplitSeq(list, ",") {
		addr, err := netip.ParseAddr(strings.Trim(text, "[] "))
		if err != nil {
			return "", nil, malformed
		}
		addrs = append(addrs, addr)
	}
	return u.Host() + ":" + strconv.FormatUint(port, 10), addrs, nil
}

func (r *route) dial(ctx context.Context, _, address string) (conn net.Conn, err error) {
	var dialer net.Dialer
	_, port, _ := net.SplitHostPort(address)
	addrs := r.addresses[address]
	if addrs == nil {
		addrs = r.addresses["*:"+port]
	}
	if addrs == nil {
		return dialer.DialContext(ctx, r.family, address)
	}
	if deadline, ok := ctx.Deadline(); ok { // one dead address must leave time for the others
		dialer.Timeout = time.Until(deadline) / time.Duration(len(addrs))
	}
	for _, addr := range addrs {
		conn, err = dialer.DialContext(ctx, r.family, net.JoinHostPort(addr.String(), port))
		if err == nil {
			break
		}
	}
	return conn, err
}

// allowedSchemes narrows known by --proto. As in curl, "=" starts anew, "-" takes away and "+" adds.
// A list that opens with a bare name starts anew too, since adding to all would restrict nothing.
func allowedSchemes(rules string, known []string) ([]string, error) {
	allowed := slices.Clone(known)
	for i, rule := range strings.Split(strings.ToLower(rules), ",") {
		rule = strings.TrimSpace(rule)
		name := strings.TrimLeft(rule, "=+-")
		sign := strings.TrimSuffix(rule, name)
		isNamed := func(scheme string) bool { return name == scheme || name == "all" }
		if sign == "=" || sign == "" && i == 0 {
			allowed = []string{}
		}
		allowed = slices.DeleteFunc(allowed, isNamed)
		if len(sign) > 1 || !slices.ContainsFunc(known, isNamed) {
			return nil, usage("--proto takes a list such as =https,sftp or -ftp, of these: %s", strings.Join(known, ", "))
		}
		for _, scheme := range known {
			if sign != "-" && isNamed(scheme) {
				allowed = append(allowed, scheme)
			}
		}
	}
	if len(allowed) == 0 {
		return nil, usage("--proto leaves no scheme")
	}
	return allowed, nil
}
