package walk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"path"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Site is the [Remote] of a real call.
type Site struct{ Caller stream.Caller }

// List implements [Remote].
func (s Site) List(ctx context.Context, u *uri.URL, deep bool) (*Page, error) {
	return s.nextPage(ctx, u, &dispatch.Pager{Deep: deep})
}

// nextPage makes a transfer of each page, so that each has its own retries.
func (s Site) nextPage(ctx context.Context, u *uri.URL, pager *dispatch.Pager) (*Page, error) {
	source := s.Caller.Source(u, stream.Use{})
	listing, found, err := source.List(ctx, pager)
	if err != nil {
		return nil, source.Failure("list", err)
	}
	page := &Page{Listing: listing, Found: found, MarksLinks: s.Caller.Dispatcher.HasKeys(found)}
	if listing.Next != "" {
		page.More = func(ctx context.Context) (*Page, error) { return s.nextPage(ctx, u, pager) }
	}
	return page, nil
}

// Stat implements [Remote].
func (s Site) Stat(ctx context.Context, u *uri.URL) (schemes.Info, error) {
	source := s.Caller.Source(u, stream.Use{})
	info, err := source.Stat(ctx)
	return info, source.Failure("stat", err)
}

// Traits implements [Remote].
func (s Site) Traits(u *uri.URL) schemes.Traits { return s.Caller.Dispatcher.Traits(u.Scheme()) }

// Peek implements [Remote].
func (s Site) Peek(ctx context.Context, u *uri.URL, n int64) (start []byte, info schemes.Info, err error) {
	err = s.read(ctx, u, checksum.Expected{}, math.MaxInt64, func(body io.Reader, found schemes.Info) (err error) {
		info = found
		start, err = io.ReadAll(io.LimitReader(body, n))
		return err
	})
	return start, info, err
}

// Sums implements [Remote].
func (s Site) Sums(ctx context.Context, u *uri.URL) (*checksum.File, error) {
	sums, err := s.VerifiedSums(ctx, u, checksum.Expected{})
	return sums.File, err
}

// VerifiedSums reads a checksum file that the caller named, and that must itself match expected.
func (s Site) VerifiedSums(ctx context.Context, u *uri.URL, expected checksum.Expected) (sums checksum.TrustedFile, err error) {
	sums.Trust = checksum.Trust{FromCaller: true, Secure: s.TrustIn(u).Secure || expected.MayDowngrade()}
	err = s.read(ctx, u, expected, checksum.MaxFile, func(body io.Reader, _ schemes.Info) (err error) {
		sums.File, err = checksum.ParseNamedFile(body, path.Base(u.Path()))
		if err != nil {
			return fault.New(fault.ErrChecksum, "the checksum file: %w", err)
		}
		return nil
	})
	return sums, err
}

// TrustIn returns the trust in a checksum from the list, page or folder at u.
func (s Site) TrustIn(u *uri.URL) checksum.Trust {
	return checksum.Trust{Secure: s.Caller.Dispatcher.IsSecure(u)}
}

// read gives use a file that steers a call, to which the call's range and size
// cap do not apply. It undoes the compression that some servers apply unasked.
func (s Site) read(ctx context.Context, u *uri.URL, expected checksum.Expected, limit int64, use func(io.Reader, schemes.Info) error) error {
	s.Caller.MaxSize = limit
	source := s.Caller.Source(u, stream.Use{Checksums: expected})
	opened, err := source.Open(ctx, stream.Span{})
	if err != nil {
		return source.Failure("read", err)
	}
	defer opened.Close()
	body := expected.Reader(opened, -1, func() error { return opened.Revalidate(ctx, false) })
	if !s.Caller.Access.Decode {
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
