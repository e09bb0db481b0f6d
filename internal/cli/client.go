package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/uri"
)

// config describes the client that the flags and the settings ask for.
func (a *app) config(ctx context.Context, typed http.Header) (config fetch.Config, err error) {
	f := a.flags
	config = fetch.Config{
		Registry: a.registry, Logger: slog.New(logHandler{a}), Charset: f.charset,
		Connections: f.connections, Attempts: f.retries + 1, RetryWait: f.retryDelay, ConnectTimeout: f.connectTimeout, StallTimeout: f.stallTimeout,
		RateLimit: f.limitRate, Proxy: f.proxySetting(), LegacyTLS: f.legacyTLS,
		CacheDir: f.cacheDir(), Offline: f.offline,
	}
	route, err := f.route()
	if route != nil {
		config.Dial = route.dial
	}
	if err == nil {
		config.Policy, err = a.policy()
	}
	if err == nil && f.cookies != "" {
		config.Jar, err = readFile(f.cookies, fetch.ReadCookies)
	}
	if err == nil {
		config.Credentials, err = readNetrc(f, a.screen)
	}
	if err == nil {
		config.TLS, err = f.tlsConfig()
	}
	if err == nil {
		config.Origins, err = originBuilder{f, a.settings, a.registry, typed}.origins(ctx)
	}
	return config, err
}

// policy returns the limits that --untrusted, --anonymous, --allow-downgrade and --proto set.
func (a *app) policy() (policy fetch.Policy, err error) {
	f := a.flags
	if f.untrusted {
		policy = fetch.Untrusted()
		if f.given("max-size") == "" { // only what is typed can raise the cap
			f.maxSize = min(f.maxSize, policy.MaxSize)
		}
		policy.MaxSize = cmp.Or(f.maxSize, policy.MaxSize)
	}
	policy.NoAmbientCredentials = f.anonymous || f.untrusted
	policy.AllowDowngrade = f.allowDowngrade
	if f.protocols == "" {
		return policy, nil
	}
	allowed, err := allowedSchemes(f.protocols, a.registry.Schemes())
	if a.readsPaths && !slices.Contains(allowed, "file") {
		allowed = append(allowed, "file")
	}
	if f.untrusted {
		allowed = slices.DeleteFunc(allowed, func(scheme string) bool { return !slices.Contains(policy.Schemes, scheme) })
	}
	policy.Schemes = allowed
	return policy, err
}

func (f *flags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.insecure}
	if f.cacert != "" {
		pem, err := readFile(f.cacert, readText)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usage("%s holds no certificate in the PEM format", f.cacert)
		}
	}
	if f.cert != "" {
		cert, certErr := readFile(f.cert, readText)
		key, keyErr := readFile(cmp.Or(f.key, f.cert), readText)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, usage("--cert and --key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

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
