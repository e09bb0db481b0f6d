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
	all      setting
	byScheme map[string]setting
	exempt   func(*url.URL) (*url.URL, error)
}

// setting is a proxy, or why it cannot be used. The zero value is none.
type setting struct {
	proxy *url.URL
	err   error
}

// NewProxies uses the given proxy for every URL or, given none, those that the
// environment names. NO_PROXY makes exceptions to either.
func NewProxies(given string) (*Proxies, error) {
	p := &Proxies{}
	switch given {
	case Direct:
		return p, nil
	case "":
		p.readEnvironment()
	default:
		p.all = newSetting("the proxy", given)
		if p.all.err != nil {
			return nil, p.all.err
		}
	}
	rules := httpproxy.Config{HTTPProxy: "http://proxy", NoProxy: getenv("no_proxy")}
	p.exempt = rules.ProxyFunc()
	return p, nil
}

// readEnvironment reads the proxy variables. An invalid one fails only the URLs
// that would use it, since it may be meant for other programs.
func (p *Proxies) readEnvironment() {
	read := func(name string) setting { return newSetting(name, getenv(name)) }
	ftp := read("ftp_proxy")
	p.byScheme = map[string]setting{"http": read("http_proxy"), "https": read("https_proxy"), "ftp": ftp, "ftps": ftp, "ftpes": ftp}
	p.all = read("all_proxy")
}

func newSetting(name, text string) setting {
	proxy, err := parseProxy(name, text)
	if err != nil {
		return setting{proxy: &url.URL{Scheme: "unusable"}, err: err}
	}
	return setting{proxy: proxy}
}

// For returns the proxy for u, or nil. With an error it returns an unusable proxy,
// so that a caller who cannot report the error does not connect directly.
func (p *Proxies) For(u *uri.URL) (*url.URL, error) {
	chosen := p.byScheme[u.Scheme()]
	if chosen.proxy == nil {
		chosen = p.all
	}
	if chosen.proxy == nil || p.isExempt(u) {
		return nil, nil
	}
	return chosen.proxy, chosen.err
}

func (p *Proxies) isExempt(u *uri.URL) bool {
	// httpproxy exempts loopback unasked. As in curl, only NO_PROXY does here.
	addr, err := netip.ParseAddr(u.Host())
	if isLoopback := u.Host() == "localhost" || err == nil && addr.IsLoopback(); isLoopback {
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
	case "socks", "socks5", "socks5h": // desktops write the first
		proxy.Scheme = "socks5"
		if u.Port() == 0 {
			proxy.Host += ":1080"
		}
	default:
		return nil, fault.Invalid("%s has the scheme %s; use http, https or socks5", name, u.Scheme())
	}
	return proxy, nil
}
