package az

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const apiVersion = "2023-11-03"

// call is one request of the API.
type call struct {
	method string
	// toContainer leaves the blob's name out.
	toContainer bool
	// follows says that the client follows a redirect.
	follows bool
	query   []uri.Param
	header  http.Header
	body    []byte
}

func (h *handler) send(ctx context.Context, req *schemes.Request, c call) (store.Reply, error) {
	return h.Call(ctx, req, h.compose(req, c))
}

func (h *handler) compose(req *schemes.Request, c call) store.Compose {
	return func() (web.Message, error) {
		u, err := h.locate(req.URL, c)
		credentials := h.credentials.For(req)
		return web.Message{
			Method: c.method, URL: u, Header: c.header, Body: c.body,
			Sign: func(r *http.Request) error {
				r.Header.Set("X-Ms-Version", cmp.Or(r.Header.Get("X-Ms-Version"), apiVersion))
				r.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
				err := credentials.Sign(r)
				lowerMetadata(r.Header)
				return err
			},
			ReadError: func(resp *http.Response, body []byte, standard error) error {
				if redirect, ok := errors.AsType[*schemes.RedirectError](standard); ok && c.follows {
					return &schemes.RedirectError{Location: h.blobAt(redirect.Location, resp.Request, req.URL.Scheme())}
				}
				return c.refusal(resp, body, standard, credentials.Login)
			},
		}, err
	}
}

// lowerMetadata undoes the capitals that net/http adds, which Azure would store.
func lowerMetadata(header http.Header) {
	for name, values := range header {
		if strings.HasPrefix(name, "X-Ms-Meta-") {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

func blobURL(scheme, container, key string) (*uri.URL, error) {
	return uri.Parser{Literal: true}.Parse(scheme + "://" + container + "/" + key)
}

// locate returns the HTTP URL for a call. It escapes a blob's slashes, so that no
// proxy can normalize "a/../b" or "a//b".
func (h *handler) locate(u *uri.URL, c call) (*uri.URL, error) {
	name, err := store.Name(u)
	if err = cmp.Or(err, h.settingsErr); err != nil {
		return nil, err
	}
	located := h.endpoint.Join(name.Bucket)
	switch {
	case strings.Contains(name.Key, `\`):
		return nil, fault.Invalid("no blob has a backslash in its name; Azure would take it for a slash")
	case c.toContainer:
	case name.Key == "." || name.Key == "..":
		return nil, fault.Invalid("no blob can be named %q", name.Key)
	default:
		located = located.Join(name.Key)
	}
	return located.WithParams(c.query...), nil
}
