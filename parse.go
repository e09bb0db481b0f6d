package fetch

import (
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

func (c *Client) parse(base *uri.URL, url string) (*uri.URL, error) {
	u, err := uri.Parser{Charset: c.config.Charset}.Resolve(base, url)
	// A handler sees no fragment, so it could not tell that one cuts a message short.
	if err == nil && u.Scheme() == "mailto" && u.HasFragment() {
		_, err = mailto.Parse(u)
	}
	return u, err
}
