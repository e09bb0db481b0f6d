package fetch

import (
	"strings"

	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

// Resolve reads url as the client's calls do: in its charset, or as a key if the
// scheme's handler has literal paths. The result's String names the same
// resource to any call. url may be relative to base, unless that is nil.
func (c *Client) Resolve(base *uri.URL, url string) (*uri.URL, error) {
	traits := c.dispatcher.Traits(schemeOf(base, url))
	u, err := uri.Parser{Charset: c.config.Charset, Literal: traits.LiteralPaths}.Resolve(base, url)
	// A handler sees no fragment, so it could not tell that one cuts a message short.
	if isMail := err == nil && u.Scheme() == "mailto"; isMail && u.HasFragment() {
		_, err = mailto.Parse(u)
	}
	return u, err
}

// schemeOf returns the scheme that url will have, or nothing. It reads no
// further than a colon, since the scheme decides how the rest is read.
func schemeOf(base *uri.URL, url string) string {
	start := url[:strings.IndexByte(url, ':')+1]
	u, err := uri.Parse(start + "//host")
	switch {
	case err == nil:
		return u.Scheme()
	case base != nil:
		return base.Scheme()
	}
	return ""
}
