package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/fetch/fetch/internal/fault"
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
		resp, err := handler.Open(ctx, req)
		if err != nil {
			return err
		}
		ex.Response = *resp
		ex.slot.Served(resp.Shared)
		if t.access.Decode {
			return decode(&ex.Response)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Closing the body also interrupts a handler that ignores its context.
	context.AfterFunc(ex.ctx, ex.Close)
	locate(&ex.Info, ex.url)
	if ex.url != t.URL {
		t.resolved.Store(ex.url)
	}
	return ex, nil
}

// Stat describes the resource, opening it if the server will not say otherwise.
func (t *Transfer) Stat(ctx context.Context) (info schemes.Info, err error) {
	ex, err := t.run(ctx, Ask{}, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) (err error) {
		stater, ok := handler.(schemes.Stater)
		if !ok {
			return errors.ErrUnsupported
		}
		info, err = stater.Stat(ctx, req)
		return err
	})
	for _, ask := range []Ask{{Length: 1}, {}} {
		if !errors.Is(err, errors.ErrUnsupported) {
			break
		}
		if ex, err = t.Open(ctx, ask); err == nil {
			info = ex.Info
		}
	}
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	locate(&info, ex.url)
	return info, nil
}

// List reads a folder, and also returns the URL at which it was found.
func (t *Transfer) List(ctx context.Context) (listing *schemes.Listing, found *uri.URL, err error) {
	ex, err := t.run(ctx, Ask{}, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) (err error) {
		lister, ok := handler.(schemes.Lister)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be listed", req.URL.Scheme())
		}
		listing, err = lister.List(ctx, req)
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
