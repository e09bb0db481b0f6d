package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"math"
	"net/http"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file implements [walk.Remote]: it reads listings, and the small files that a walk needs.

// List implements [walk.Remote].
func (h Handle) List(ctx context.Context, u *uri.URL, deep bool) (*walk.Page, error) {
	return h.nextPage(ctx, u, &dispatch.Pager{Deep: deep})
}

// nextPage makes a transfer of each page, so that each has its own retries.
func (h Handle) nextPage(ctx context.Context, u *uri.URL, pager *dispatch.Pager) (*walk.Page, error) {
	source := h.Transfer(u)
	listing, found, err := source.List(ctx, pager)
	if err != nil {
		return nil, source.Failure("list", err)
	}
	page := &walk.Page{Listing: listing, Found: found, MarksLinks: h.Dispatcher.HasKeys(found)}
	if listing.Next != "" {
		page.More = func(ctx context.Context) (*walk.Page, error) { return h.nextPage(ctx, u, pager) }
	}
	return page, nil
}

// Traits implements [walk.Remote].
func (h Handle) Traits(u *uri.URL) schemes.Traits { return h.Dispatcher.Traits(u.Scheme()) }

// Stat implements [walk.Remote].
func (h Handle) Stat(ctx context.Context, u *uri.URL) (schemes.Info, error) {
	source := h.Transfer(u)
	info, err := source.Stat(ctx)
	return info, source.Failure("stat", err)
}

// Peek implements [walk.Remote].
func (h Handle) Peek(ctx context.Context, u *uri.URL, n int64) (start []byte, info schemes.Info, err error) {
	err = h.readIndex(ctx, u, checksum.Expected{}, math.MaxInt64, func(body io.Reader, found schemes.Info) (err error) {
		info = found
		start, err = io.ReadAll(io.LimitReader(body, n))
		return err
	})
	return start, info, err
}

// Sums implements [walk.Remote].
func (h Handle) Sums(ctx context.Context, u *uri.URL) (*checksum.File, error) {
	sums, err := h.ReadSums(ctx, u, checksum.Expected{}, checksum.MaxFile)
	return sums.File, err
}

// ReadSums reads a checksum file that the caller named. It must itself match expected, and have at most limit bytes.
func (h Handle) ReadSums(ctx context.Context, u *uri.URL, expected checksum.Expected, limit int64) (sums checksum.TrustedFile, err error) {
	sums.Trust = checksum.Trust{FromCaller: true, Secure: h.TrustIn(u).Secure || expected.MayDowngrade()}
	err = h.readIndex(ctx, u, expected, limit, func(body io.Reader, _ schemes.Info) (err error) {
		sums.File, err = checksum.ParseNamedFile(body, path.Base(u.Path()))
		if err != nil {
			return fault.New(fault.ErrChecksum, "the checksum file: %w", err)
		}
		return nil
	})
	return sums, err
}

// TrustIn returns the trust in a checksum from the list, page or folder at u.
func (h Handle) TrustIn(u *uri.URL) checksum.Trust {
	return checksum.Trust{Secure: h.Dispatcher.IsSecure(u, h.Options.Tenants)}
}

// readIndex passes use the content of a file that describes others, such as a page or a checksum file.
// The call's range and size cap do not apply to it. It undoes the compression that some servers apply unasked.
func (h Handle) readIndex(ctx context.Context, u *uri.URL, expected checksum.Expected, limit int64, use func(io.Reader, schemes.Info) error) error {
	caller := h.caller()
	caller.MaxSize = limit
	source := caller.Source(u, stream.Use{Checksums: expected})
	opened, err := source.Open(ctx, stream.Span{})
	if err != nil {
		return source.Failure("read", err)
	}
	defer opened.Close()
	body := expected.Reader(opened, -1, func() error { return opened.Revalidate(ctx, false) })
	if !h.Options.Decode {
		body, err = coding.Decode(body, opened.Info.Header)
	}
	if err == nil {
		err = use(http.MaxBytesReader(nil, io.NopCloser(body), limit), opened.Info)
	}
	if _, inflated := errors.AsType[*http.MaxBytesError](err); inflated {
		err = fault.New(schemes.ErrTooLarge, "decoded, it is over the limit of %d bytes", limit)
	}
	return source.Failure("read", cmp.Or(opened.Err(), err))
}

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
			err := h.Dispatcher.CheckStep(dispatch.Step{From: found, To: link.URL, Tenants: h.Options.Tenants}, expected)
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
