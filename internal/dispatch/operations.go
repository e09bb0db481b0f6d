package dispatch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Open starts reading. The caller closes the exchange.
func (t *Transfer) Open(ctx context.Context, ask Ask) (*Exchange, error) {
	if t.access.Decode {
		// A range would count encoded bytes.
		ask.Offset, ask.Length, ask.Version = 0, 0, ""
	}
	ex, err := t.run(ctx, ask, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		if t.access.Ranged && !t.access.Decode {
			req.Header = withField(req.Header, "Range", "bytes=0-")
		}
		resp, err := handler.Open(ctx, req)
		if err == nil {
			err = checkResponse(req.URL, resp)
		}
		if err != nil {
			return err
		}
		ex.Response = *resp
		ex.slot.Served(resp.Shared)
		locate(&ex.Info, ex.url)
		// Closing the body also interrupts a handler that ignores its context.
		ex.closer = resp.Body
		context.AfterFunc(ctx, ex.Close)
		if t.access.Decode {
			err = decode(&ex.Response)
		}
		if err != nil {
			return err
		}
		return t.screen(ex)
	})
	if err != nil {
		return nil, err
	}
	if ex.url != t.URL {
		t.resolved.Store(ex.url)
	}
	return ex, nil
}

// Stat describes the resource, opening it if the server will not say otherwise.
func (t *Transfer) Stat(ctx context.Context) (schemes.Info, error) {
	info, err := t.stat(ctx, Ask{})
	if errors.Is(err, errors.ErrUnsupported) {
		return t.statByOpening(ctx, Ask{})
	}
	return info, err
}

// Probe describes the resource if the server will say so at the first asking.
// Its failure costs no attempt.
func (t *Transfer) Probe(ctx context.Context) (schemes.Info, error) {
	return t.stat(ctx, Ask{once: true})
}

// ProbeMaySpend reports that merely asking could use up a link that works once.
// Web servers count every request, and other servers only the transfers.
func (t *Transfer) ProbeMaySpend() bool { return t.isHTTP() }

func (t *Transfer) isHTTP() bool { return strings.HasPrefix(t.URL.Scheme(), "http") }

// Glance describes the resource that an exchange read, wherever the transfer's URL
// leads by now, and does not try again. A thorough one asks a web server as the reading did.
func (t *Transfer) Glance(ctx context.Context, read *Exchange, thorough bool) (schemes.Info, error) {
	ask := Ask{once: true, at: read.url}
	if t.access.Paced {
		ask.Admission = hostlimit.Paced
	}
	if t.access.Decode || thorough && t.ProbeMaySpend() {
		return t.statByOpening(ctx, ask)
	}
	info, err := t.stat(ctx, ask)
	if errors.Is(err, errors.ErrUnsupported) {
		return t.statByOpening(ctx, ask)
	}
	return info, err
}

func (t *Transfer) stat(ctx context.Context, ask Ask) (info schemes.Info, err error) {
	ex, err := t.run(ctx, ask, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) (err error) {
		stater, ok := handler.(schemes.Stater)
		if !ok {
			return errors.ErrUnsupported
		}
		info, err = stater.Stat(ctx, req)
		return err
	})
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	locate(&info, ex.url)
	return info, nil
}

func (t *Transfer) statByOpening(ctx context.Context, ask Ask) (schemes.Info, error) {
	oneByte := ask
	oneByte.Length = 1
	ex, err := t.Open(ctx, oneByte)
	if errors.Is(err, errors.ErrUnsupported) {
		ex, err = t.Open(ctx, ask)
	}
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	return ex.Info, nil
}

// List reads a folder, and also returns the URL at which it was found.
func (t *Transfer) List(ctx context.Context) (listing *schemes.Listing, found *uri.URL, err error) {
	ex, err := t.run(ctx, Ask{}, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
		lister, ok := handler.(schemes.Lister)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be listed", req.URL.Scheme())
		}
		listing, err = lister.List(ctx, req)
		if err == nil {
			err = checkListing(req.URL, listing)
		}
		if err == nil && listing.Incomplete != nil {
			listing.Incomplete = ex.secrets().Hide(listing.Incomplete)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	ex.Close()
	return listing, ex.url.WithoutUser(), nil
}

// LedToFolder reports that a request for u was redirected to u with a slash
// added, which is how a web server says that u is a folder.
func LedToFolder(u *uri.URL, info schemes.Info) bool {
	return uri.Unescape(info.URL.Path()) == uri.Unescape(u.Path())+"/"
}

// locate fills in what a handler may leave to the client.
func locate(info *schemes.Info, found *uri.URL) {
	info.URL = found.WithoutUser()
	info.Size = max(info.Size, -1)
	if info.Name == "" && !found.Opaque() {
		info.Name = BaseName(found)
	}
}

// BaseName returns the last segment of u's path that is not empty, decoded.
func BaseName(u *uri.URL) string {
	for _, segment := range slices.Backward(u.Segments()) {
		if segment != "" {
			return segment
		}
	}
	return ""
}
