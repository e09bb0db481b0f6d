package dispatch

import (
	"errors"
	"hash/maphash"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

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
