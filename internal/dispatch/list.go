package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// List reads the next page of a folder, and also returns the URL at which that
// was found. In an object store, a name may be empty, "." or "..".
func (t *Transfer) List(ctx context.Context, pager *Pager) (page *schemes.Listing, found *uri.URL, err error) {
	defer notice.IfSlow(ctx, t.dispatcher.Logger, notice.Listing, slog.String("url", t.URL.Redacted()))()
	page, err = pager.read(ctx, t, RequestOptions{})
	if t.foldersArePrefixes() && pager.foundNothing(page, err) {
		page, err = &schemes.Listing{Deep: pager.isDeep}, prefixFinder{t}.explainEmptyListing(ctx, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return page, cmp.Or(pager.at, t.URL).WithoutUser(), nil
}

// read fetches the next page through t, and advances past it.
func (p *Pager) read(ctx context.Context, t *Transfer, opts RequestOptions) (page *schemes.Listing, err error) {
	var hasOwnMarker bool
	opts.start = location{url: p.at} // a cursor means something only to the server that gave it
	ex, err := t.run(ctx, opts, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		lister, ok := handler.(schemes.Lister)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be listed", req.URL.Scheme())
		}
		req.Cursor, req.Deep = p.cursor, p.Deep
		raw, err := lister.List(ctx, req)
		if err != nil {
			return err
		}
		page, hasOwnMarker, err = t.dispatcher.normalizePage(req.URL, raw)
		if err != nil {
			return err
		}
		if page.Incomplete != nil {
			page.Incomplete = ex.secrets().Hide(page.Incomplete)
		}
		return p.checkDeep(req.URL, page)
	})
	if err != nil {
		return nil, err
	}
	ex.Close()
	p.advance(ex.url, page, hasOwnMarker)
	return page, nil
}

// normalizePage checks a handler's page against the contract, and returns a copy in which folder
// markers have become folders. hasOwnMarker says that it had the marker of the listed folder itself.
func (d *Dispatcher) normalizePage(folder *uri.URL, raw *schemes.Listing) (page *schemes.Listing, hasOwnMarker bool, err error) {
	if raw == nil {
		return nil, false, handlerError(folder, "returned neither a Listing nor an error")
	}
	page = new(*raw)
	if !page.Deep && !d.HasKeys(folder) {
		return page, false, checkEntries(folder, page.Entries)
	}
	page.Incomplete = cmp.Or(page.Incomplete, checkMarkers(raw.Entries))
	page.Entries, hasOwnMarker, err = d.markersToFolders(folder, raw.Entries)
	if err != nil {
		return nil, false, err
	}
	if err := checkEntries(folder, page.Entries); err != nil {
		return nil, false, err
	}
	return page, hasOwnMarker, trimNames(folder, page)
}
