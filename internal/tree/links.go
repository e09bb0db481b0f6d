package tree

import (
	"context"
	"io"
	"io/fs"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Links yields each file that a page links to, once. One that may not be
// followed comes with an error; a failure of the page itself has no URL.
func (s Site) Links(ctx context.Context, page *uri.URL, filter Filter, checks checksum.Checks) iter.Seq2[schemes.Info, error] {
	return func(yield func(schemes.Info, error) bool) {
		var links []schemes.Info
		var found *uri.URL
		err := s.read(ctx, page, checksum.Expected{}, schemes.MaxListing, func(body io.Reader, info schemes.Info) (err error) {
			found = info.URL
			links, err = readLinks(body, found, filter)
			return err
		})
		if err == nil && len(links) == 0 {
			err = fault.Before("list", found, fault.New(fs.ErrNotExist, "the page links to no matching file"))
		}
		if err != nil {
			yield(schemes.Info{}, err)
			return
		}
		for _, link := range links {
			expected, _ := checks.For(link.URL, s.WordOf(page)) // what is wrong here fails its download
			err := s.Caller.Dispatcher.CheckStep(dispatch.Step{From: found, To: link.URL}, expected)
			if !yield(link, fault.Before("download", link.URL, err)) {
				return
			}
		}
	}
}

func readLinks(body io.Reader, page *uri.URL, filter Filter) (links []schemes.Info, err error) {
	seen := map[string]bool{page.WithoutFragment().String(): true}
	for link, err := range htmlpage.Links(body, page) {
		if err != nil {
			return nil, err
		}
		path, key := filename.Segments(link.URL), link.URL.WithoutFragment().String()
		name := path[len(path)-1]
		if dispatch.IsWeb(link.URL) && name != "" && !seen[key] && filter.Allows(path, false) {
			seen[key] = true
			links = append(links, schemes.Info{URL: link.URL, Name: name, Size: -1, Approximate: true})
		}
	}
	return links, nil
}
