package walk

import (
	"context"
	"iter"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Page is a listing, or a part of one.
type Page struct {
	*schemes.Listing
	// Found is the URL at which the folder was found.
	Found *uri.URL
	// MarksLinks says that no link passes for a folder, as in a store of keys, so there are no loops.
	MarksLinks bool
	// More reads the next page, and is nil on the last. It may be called once.
	More func(ctx context.Context) (*Page, error)
}

// isComparable reports that a first page is all of one folder, which may be a link to another.
func (p *Page) isComparable() bool { return p.More == nil && !p.Deep && !p.MarksLinks }

// onwards yields p, and then reads each later page when it is wanted. An error ends them.
func (p *Page) onwards(ctx context.Context) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		page, err := p, error(nil)
		for yield(page, err) {
			if isLast := err != nil || page.More == nil; isLast {
				return
			}
			page, err = page.More(ctx)
		}
	}
}
