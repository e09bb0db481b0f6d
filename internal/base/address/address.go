// Package address interprets the server addresses that people write: a host without a scheme, and an origin.
package address

import (
	"net/netip"
	"strings"

	"github.com/fetch/fetch/uri"
)

// SiteDomains lists, with "|" between them, the top-level domains that are unlikely to be a file's extension.
const SiteDomains = "com|org|net|edu|gov|io|dev"

// IsLocal reports whether host, which has no port or brackets, names this machine.
func IsLocal(host string) bool {
	addr, _ := netip.ParseAddr(host) // the zero address is no loopback
	return addr.IsLoopback() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// ParseOrigin returns text as [uri.URL.Origin] would. It reports false unless
// text is a scheme, a host and perhaps a port, with no login, path or query.
func ParseOrigin(text string) (origin string, ok bool) {
	u, err := uri.Parse(text)
	if err != nil || u.Host() == "" {
		return "", false
	}
	return u.Origin(), strings.TrimSuffix(u.String(), "/") == u.Origin()
}
