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
	// maxPages holds a billion keys, in the usual pages.
	maxPages = 1_000_000
	// maxEmptyPages is how many pages in a row may be empty.
	maxEmptyPages = 10_000
)

// Pager is how far one listing has come. The zero value is before the first page.
type Pager struct {
	// Deep is as in [schemes.Request].
	Deep bool

	cursor string
	// at is where the last page was found, and isDeep whether it was deep.
	at     *uri.URL
	isDeep bool
	// hasShown says that a page has shown the folder to exist.
	hasShown   bool
	emptyPages int
	// followed has the hash of each cursor so far.
	followed map[uint64]bool
	seed     maphash.Seed
}

func (p *Pager) checkDeep(u *uri.URL, page *schemes.Listing) error {
	switch {
	case page.Deep && !p.Deep:
		return mistake(u, "set Listing.Deep, though Request.Deep was not set")
	case p.at != nil && page.Deep != p.isDeep:
		return mistake(u, "set Listing.Deep on only some pages")
	}
	return nil
}

// turn goes past a page. If the listing would never end, it makes that page the
// last, and incomplete.
func (p *Pager) turn(at *uri.URL, page *schemes.Listing, isMarked bool) {
	p.at, p.isDeep, p.cursor = at, page.Deep, page.Next
	p.hasShown = p.hasShown || isMarked || len(page.Entries) > 0
	p.emptyPages++
	if len(page.Entries) > 0 {
		p.emptyPages = 0
	}
	if page.Next == "" {
		return
	}
	err := p.follow(page.Next)
	if err != nil {
		page.Next, page.Incomplete = "", errors.Join(page.Incomplete, err)
	}
}

func (p *Pager) follow(cursor string) error {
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

// foundNothing reports that the listing has ended, with this page or error, and was of nothing.
func (p *Pager) foundNothing(page *schemes.Listing, err error) bool {
	if err != nil {
		return !p.hasShown && errors.Is(err, fs.ErrNotExist)
	}
	return !p.hasShown && page.Next == "" && page.Incomplete == nil
}
