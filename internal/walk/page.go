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
	// MarksLinks says that no symlink is listed as a folder, as in object storage, so there are no loops.
	MarksLinks bool
	// More reads the next page, and is nil on the last. It may be called once.
	More func(ctx context.Context) (*Page, error)
}

// isComparable reports whether loop detection applies: p is the whole listing of one folder, which may be a symlink.
func (p *Page) isComparable() bool { return p.More == nil && !p.Deep && !p.MarksLinks }

// all yields p and each later page, which it reads on demand. It stops after an error.
func (p *Page) all(ctx context.Context) iter.Seq2[*Page, error] {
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
