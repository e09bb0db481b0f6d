package dispatch

import (
	"context"
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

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
