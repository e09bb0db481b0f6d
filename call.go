package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// call is a client with one call's options, for the URL that the caller named.
type call struct {
	client *Client
	*settings
	// home is the URL whose origin gets the caller's login and headers.
	home *uri.URL
}

func (c *Client) newCall(op, url string, options []Option) (call, error) {
	s, err := newSettings(options)
	if err != nil {
		return call{}, &Error{Op: op, Err: err}
	}
	u, err := c.parse(nil, url)
	if err != nil {
		return call{}, &Error{Op: op, Err: err}
	}
	return call{c, s, u}, nil
}

// reading says how a transfer's bytes will be used. The zero value suits one
// that gives the caller none.
type reading struct {
	expected checksum.Expected
	// guard, if not nil, refuses a page in the place of the file.
	guard *htmlpage.Guard
	// paced says that the caller decides when the bytes are read.
	paced bool
}

// source starts a transfer of u.
func (c call) source(u *uri.URL, r reading) *stream.Source {
	policy, judged := c.client.config.Policy, !r.expected.IsZero()
	access := &dispatch.Access{
		Home: c.home, Credential: c.credential, Header: c.header,
		Voucher: r.expected, Decode: c.decode, Paced: r.paced,
	}
	access.Jar = c.client.jars.For(c.home, access.Login(), c.header)
	if r.guard != nil {
		access.Screen, access.ScreenAdvises = r.guard.Check, judged
	}
	return &stream.Source{
		Transfer: c.client.dispatcher.Transfer(u, access),
		MaxSize:  tighter(c.maxSize, policy.MaxSize),
		Rate:     c.client.rate, Judged: judged, Blocks: &c.client.blocks,
	}
}

// tighter returns the lower of two caps. 0 is no cap, so min alone would be wrong.
func tighter(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// guard returns what keeps pages out of a file of u that is saved under those names.
func (c call) guard(u *uri.URL, names ...string) *htmlpage.Guard {
	if c.acceptHTML {
		return nil
	}
	return &htmlpage.Guard{Names: append(names, dispatch.BaseName(u))}
}

// List, Stat and Sums make a call a [tree.Remote].
func (c call) List(ctx context.Context, u *uri.URL) (*schemes.Listing, *uri.URL, error) {
	source := c.source(u, reading{})
	listing, found, err := source.List(ctx)
	return listing, found, failure("list", source, err)
}

func (c call) Stat(ctx context.Context, u *uri.URL) (Info, error) {
	source := c.source(u, reading{})
	info, err := source.Stat(ctx)
	return info, failure("stat", source, err)
}

func (c call) Sums(ctx context.Context, u *uri.URL) (*checksum.File, error) {
	return c.readSums(ctx, u, checksum.Expected{})
}

func (c call) readSums(ctx context.Context, u *uri.URL, expected checksum.Expected) (file *checksum.File, err error) {
	err = c.readWhole(ctx, u, expected, checksum.MaxFile, func(r io.Reader, _ Info) (err error) {
		if file, err = checksum.ParseFile(r); err != nil {
			return fault.New(ErrChecksum, "the checksum file: %w", err)
		}
		return nil
	})
	return file, err
}

// readWhole reads a file that steers a call, to which the call's range and
// size cap do not apply. It undoes the compression that some servers apply unasked.
func (c call) readWhole(ctx context.Context, u *uri.URL, expected checksum.Expected, limit int64, read func(io.Reader, Info) error) error {
	source := c.source(u, reading{expected: expected})
	source.MaxSize = tighter(limit, c.client.config.Policy.MaxSize)
	s, err := source.Open(ctx, stream.Span{})
	if err != nil {
		return failure("read", source, err)
	}
	defer s.Close()
	body := verified(s, -1, expected, func() error { return s.Confirm(ctx, false) })
	if !c.decode {
		body, err = htmlpage.Decode(body, s.Info.Header)
	}
	if err == nil {
		err = read(http.MaxBytesReader(nil, io.NopCloser(body), limit), s.Info)
	}
	if _, inflated := errors.AsType[*http.MaxBytesError](err); inflated {
		err = fault.New(ErrTooLarge, "decoded, it is over the limit of %d bytes", limit)
	}
	return failure("read", source, cmp.Or(s.Err(), err))
}
