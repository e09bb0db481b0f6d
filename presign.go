package fetch

import (
	"context"
	"net/http"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
)

// Link is a signed URL. It is a secret: anyone who has it can use it until it expires.
type Link = schemes.Link

// Presign returns a link by which anyone can read the object at url, with [http.MethodGet],
// or write it, with [http.MethodPut]. The link is for that key and that method alone. Presign
// does not check that the object exists, or that the credentials have the right to it.
//
// A lifetime of 0 means an hour, or less if the credentials expire sooner. Any other is given in full, to the
// second, or refused with [io/fs.ErrInvalid]. If there are no credentials that can sign, the error
// is [io/fs.ErrPermission], and says which would. A scheme that has no such links is [errors.ErrUnsupported].
func (c *Client) Presign(ctx context.Context, method, url string, lifetime time.Duration, opts ...Option) (Link, error) {
	h, err := c.handleAt(options.OpPresign, "presign", url, opts)
	if err != nil {
		return Link{}, err
	}
	header := h.Options.Login.Header.Clone()
	header.Del("User-Agent")
	switch {
	case method != http.MethodGet && method != http.MethodPut:
		err = fault.Invalid("a link is for GET or PUT")
	case lifetime != 0 && lifetime < time.Second:
		err = fault.Invalid("a link lasts at least a second")
	case len(header) > 0:
		err = fault.Invalid("a link carries no headers")
	}
	if err != nil {
		return Link{}, refusal("presign", h.Home, err)
	}
	object := h.Transfer(h.Home)
	link, err := object.Presign(ctx, method, lifetime.Truncate(time.Second))
	return link, public(ctx, object.Failure("presign", err))
}
