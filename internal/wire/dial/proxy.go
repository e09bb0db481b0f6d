package dial

import (
	"cmp"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

// Direct is the proxy setting that ignores the environment.
const Direct = "direct"

// Proxies chooses the proxy for each URL.
type Proxies struct {
	all      *url.URL
	byScheme map[string]*url.URL
	exempt   func(*url.URL) (*url.URL, error)
}

// NewProxies uses the given proxy for every URL or, given none, those that the
// environment names. NO_PROXY makes exceptions to either.
func NewProxies(setting string) (*Proxies, error) {
	p := &Proxies{byScheme: map[string]*url.URL{}}
	var err error
	switch setting {
	case Direct:
		return p, nil
	case "":
		err = p.readEnvironment()
	default:
		p.all, err = parseProxy("the proxy", setting)
	}
	rules := httpproxy.Config{HTTPProxy: "http://proxy", NoProxy: getenv("no_proxy")}
	p.exempt = rules.ProxyFunc()
	return p, err
}

func (p *Proxies) readEnvironment() (err error) {
	for _, scheme := range []string{"http", "https", "ftp"} {
		name := scheme + "_proxy"
		if p.byScheme[scheme], err = parseProxy(name, getenv(name)); err != nil {
			return err
		}
	}
	p.byScheme["ftps"], p.byScheme["ftpes"] = p.byScheme["ftp"], p.byScheme["ftp"]
	p.all, err = parseProxy("all_proxy", getenv("all_proxy"))
	return err
}

// For returns the proxy for u, or nil.
func (p *Proxies) For(u *uri.URL) *url.URL {
	proxy := cmp.Or(p.byScheme[u.Scheme()], p.all)
	if proxy == nil || p.isExempt(u) {
		return nil
	}
	return proxy
}

func (p *Proxies) isExempt(u *uri.URL) bool {
	// httpproxy exempts loopback unasked. As in curl, only NO_PROXY does here.
	if addr, err := netip.ParseAddr(u.Host()); u.Host() == "localhost" || err == nil && addr.IsLoopback() {
		return slices.ContainsFunc(strings.Split(getenv("no_proxy"), ","), func(rule string) bool {
			rule = strings.ToLower(strings.TrimSpace(rule))
			prefix, _ := netip.ParsePrefix(rule)
			return rule == "*" || rule == u.Host() || rule == u.Address() || prefix.Contains(addr)
		})
	}
	proxy, _ := p.exempt(&url.URL{Scheme: "http", Host: u.Address()})
	return proxy == nil
}

func getenv(name string) string {
	// A CGI program gets HTTP_PROXY from its caller's Proxy header.
	if name == "http_proxy" && os.Getenv("REQUEST_METHOD") != "" {
		return os.Getenv(name)
	}
	return cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name)))
}

func parseProxy(name, text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := uri.Parse(text)
	if err != nil {
		return nil, fault.Invalid("%s: %w", name, err)
	}
	proxy := u.StdURL()
	switch u.Scheme() {
	case "http", "https":
		proxy.Host = u.Address()
	case "socks5", "socks5h":
		if u.Port() == 0 {
			proxy.Host += ":1080"
		}
	default:
		return nil, fault.Invalid("%s has the scheme %s; use http, https or socks5", name, u.Scheme())
	}
	return proxy, nil
}
