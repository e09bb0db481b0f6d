package remote

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Links yields each file that a page links to, once. One that may not be
// followed comes with an error; a failure of the page itself has no URL.
func (h Handle) Links(ctx context.Context, page *uri.URL) iter.Seq2[schemes.Info, error] {
	return func(yield func(schemes.Info, error) bool) {
		var links []*uri.URL
		var found *uri.URL
		err := h.readIndex(ctx, page, checksum.Expected{}, schemes.MaxListing, func(body io.Reader, info schemes.Info) (err error) {
			found = info.URL
			links, err = readLinks(body, found, h.Options.Selection.Filter)
			return err
		})
		if err == nil && len(links) == 0 {
			err = fault.Before("list", found, fault.New(fs.ErrNotExist, "the page links to no matching file"))
		}
		if err != nil {
			yield(schemes.Info{}, err)
			return
		}
		for _, u := range links {
			path := filename.Segments(u)
			link := schemes.Info{URL: u, Name: path[len(path)-1], Size: -1, Approximate: true}
			expected, _ := h.Options.Checks.For(link.URL, h.TrustIn(page)) // what is wrong here fails its download
			err := h.Dispatcher.CheckStep(dispatch.Step{From: found, To: link.URL}, expected)
			if !yield(link, fault.Before("download", link.URL, err)) {
				return
			}
		}
	}
}

// readLinks keeps only the URLs, since a page may have a million.
func readLinks(body io.Reader, page *uri.URL, filter walk.Filter) (links []*uri.URL, err error) {
	keyOf := func(u *uri.URL) string {
		key, _, _ := strings.Cut(u.String(), "#")
		return key
	}
	budget := rowlimit.Budget{Limit: rowlimit.MaxRawMemory}
	seen := rowlimit.NewIndex(func(i int) string { return keyOf(links[i]) })
	for link, err := range htmlpage.Links(body, page) {
		if err != nil {
			return nil, err
		}
		path, key := filename.Segments(link.URL), keyOf(link.URL)
		isFile := dispatch.IsWeb(link.URL) && path[len(path)-1] != "" && key != keyOf(page)
		if isWanted := isFile && !seen.Has(key) && filter.Allows(path, false); !isWanted {
			continue
		}
		if links, err = rowlimit.Append(&budget, links, link.URL, rowlimit.URLCost(link.URL)); err != nil {
			return nil, err
		}
		seen.Extend()
	}
	return links, nil
}
