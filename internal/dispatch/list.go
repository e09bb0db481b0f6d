package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// List reads the next page of a folder, and also returns the URL at which that
// was found. In a store of keys, a name may be empty, "." or "..".
func (t *Transfer) List(ctx context.Context, pager *Pager) (page *schemes.Listing, found *uri.URL, err error) {
	defer notice.IfSlow(ctx, t.dispatcher.Logger, notice.Listing, slog.String("url", t.URL.Redacted()))()
	page, err = t.readPage(ctx, RequestOptions{}, pager)
	if t.hasPrefixes() && pager.foundNothing(page, err) {
		return t.listUnusedPrefix(ctx, pager, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return page, pager.at.WithoutUser(), nil
}

func (t *Transfer) readPage(ctx context.Context, opts RequestOptions, pager *Pager) (page *schemes.Listing, err error) {
	var isMarked bool
	opts.at = pager.at // a cursor means something only to the server that gave it
	ex, err := t.run(ctx, opts, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		lister, ok := handler.(schemes.Lister)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be listed", req.URL.Scheme())
		}
		req.Cursor, req.Deep = pager.cursor, pager.Deep
		given, err := lister.List(ctx, req)
		if err != nil {
			return err
		}
		page, isMarked, err = t.dispatcher.acceptPage(req.URL, given)
		if err != nil {
			return err
		}
		if page.Incomplete != nil {
			page.Incomplete = ex.secrets().Hide(page.Incomplete)
		}
		return pager.checkDeep(req.URL, page)
	})
	if err != nil {
		return nil, err
	}
	ex.Close()
	pager.turn(ex.url, page, isMarked)
	return page, nil
}

// acceptPage holds a handler's page to the contract, and returns it in the form that
// List does. isMarked says that it had the marker of the folder itself.
func (d *Dispatcher) acceptPage(folder *uri.URL, given *schemes.Listing) (page *schemes.Listing, isMarked bool, err error) {
	if given == nil {
		return nil, false, checkListing(folder, given)
	}
	page = new(*given)
	if !page.Deep && !d.HasKeys(folder) {
		return page, false, checkListing(folder, page)
	}
	page.Incomplete = cmp.Or(page.Incomplete, checkMarkers(given.Entries))
	page.Entries, isMarked, err = d.readMarkers(folder, given.Entries)
	if err == nil {
		err = checkListing(folder, page)
	}
	if err != nil {
		return nil, false, err
	}
	return page, isMarked, trimNames(folder, page)
}

// LedToFolder reports that a request for u was redirected to u with a slash
// added, which is how a web server says that u is a folder.
func LedToFolder(u *uri.URL, info schemes.Info) bool {
	return uri.Unescape(info.URL.Path()) == uri.Unescape(u.Path())+"/"
}

func folderInfo() schemes.Info { return schemes.Info{Size: -1, Mode: fs.ModeDir} }
