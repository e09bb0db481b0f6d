package dispatch

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io/fs"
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

const (
	// maxPages allows a billion keys, at the usual thousand to a page.
	maxPages = 1_000_000
	// maxEmptyPages is how many pages in a row may be empty.
	maxEmptyPages = 10_000
)

// Pager is the position in one listing. The zero value is before the first page.
type Pager struct {
	// Deep is as in [schemes.Request].
	Deep bool

	cursor string
	// at is where the last page was found, and isDeep whether it was deep.
	at     *uri.URL
	isDeep bool
	// folderExists says that a page has shown the folder to exist.
	folderExists bool
	emptyPages   int
	// followed has the hash of each cursor so far.
	followed map[uint64]bool
	seed     maphash.Seed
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

func (p *Pager) checkDeep(u *uri.URL, page *schemes.Listing) error {
	switch {
	case page.Deep && !p.Deep:
		return handlerError(u, "set Listing.Deep, though Request.Deep was not set")
	case p.at != nil && page.Deep != p.isDeep:
		return handlerError(u, "set Listing.Deep on only some pages")
	}
	return nil
}

// advance moves past a page. If the listing would never end, it makes that page the
// last, and incomplete.
func (p *Pager) advance(at *uri.URL, page *schemes.Listing, hasOwnMarker bool) {
	p.at, p.isDeep, p.cursor = at, page.Deep, page.Next
	p.folderExists = p.folderExists || hasOwnMarker || len(page.Entries) > 0
	p.emptyPages++
	if len(page.Entries) > 0 {
		p.emptyPages = 0
	}
	if page.Next == "" {
		return
	}
	err := p.checkCursor(page.Next)
	if err != nil {
		page.Next, page.Incomplete = "", errors.Join(page.Incomplete, err)
	}
}

// checkCursor records the cursor of the next page, and returns an error if that should not be followed.
func (p *Pager) checkCursor(cursor string) error {
	if p.followed == nil {
		p.followed, p.seed = map[uint64]bool{}, maphash.MakeSeed()
	}
	hash := maphash.String(p.seed, cursor)
	switch {
	case p.followed[hash]:
		return &schemes.StatusError{Message: "the store repeated a cursor (Listing.Next), so the listing is incomplete"}
	case p.emptyPages >= maxEmptyPages:
		return fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d empty pages in a row", maxEmptyPages)
	case len(p.followed)+1 >= maxPages:
		return fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d pages", maxPages)
	}
	p.followed[hash] = true
	return nil
}

// foundNothing reports that the listing has ended, with this page or error, and shown no sign of the folder.
func (p *Pager) foundNothing(page *schemes.Listing, err error) bool {
	if err != nil {
		return !p.folderExists && errors.Is(err, fs.ErrNotExist)
	}
	return !p.folderExists && page.Next == "" && page.Incomplete == nil
}
