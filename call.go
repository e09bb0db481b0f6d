package fetch

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/fetch/fetch/internal/checksum"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/naming"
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

// source starts a transfer of u, whose bytes sum will judge unless it is zero.
func (c call) source(u *uri.URL, sum checksum.Sum) *stream.Source {
	policy := c.client.config.Policy
	access := &dispatch.Access{
		Home: c.home, Credential: c.credential, Header: c.header,
		AllowDowngrade: policy.AllowDowngrade || !sum.IsZero(), Decode: c.decode,
	}
	return &stream.Source{
		Transfer: c.client.dispatcher.Transfer(u, access),
		MaxSize:  min(cmp.Or(c.maxSize, policy.MaxSize), cmp.Or(policy.MaxSize, c.maxSize)),
		Rate:     c.client.rate, Judged: !sum.IsZero(), Blocks: &c.client.blocks,
	}
}

// checksumFor returns the checksum that applies to u, saved under those names.
func (c call) checksumFor(u *uri.URL, names ...string) (checksum.Sum, error) {
	switch {
	case !c.checksum.IsZero():
		return c.checksum.sum, nil
	case c.sums != nil:
		return c.sums.file.Lookup(append([]string{strings.Join(naming.Segments(u), "/")}, names...)...)
	case c.offset > 0 || c.end > 0: // a fragment speaks of the whole
		return checksum.Sum{}, nil
	}
	return checksum.FromFragment(u)
}

// List, Stat and Sums make a call a [tree.Remote].
func (c call) List(ctx context.Context, u *uri.URL) (*schemes.Listing, *uri.URL, error) {
	source := c.source(u, checksum.Sum{})
	listing, found, err := source.List(ctx)
	return listing, found, failure("list", source, err)
}

func (c call) Stat(ctx context.Context, u *uri.URL) (Info, error) {
	source := c.source(u, checksum.Sum{})
	info, err := source.Stat(ctx)
	return info, failure("stat", source, err)
}

func (c call) Sums(ctx context.Context, u *uri.URL) (file *checksum.File, err error) {
	err = c.readWhole(ctx, u, checksum.MaxFile, func(r io.Reader, _ Info) (err error) {
		if file, err = checksum.ParseFile(r); err != nil {
			return fault.New(ErrChecksum, "the checksum file: %w", err)
		}
		return nil
	})
	return file, err
}

// readWhole reads a file that steers a call, to which the call's range and
// size cap do not apply.
func (c call) readWhole(ctx context.Context, u *uri.URL, limit int64, read func(io.Reader, Info) error) error {
	source := c.source(u, checksum.Sum{})
	source.MaxSize = min(limit, cmp.Or(c.client.config.Policy.MaxSize, limit))
	s, err := source.Open(ctx, stream.Span{})
	if err == nil {
		defer s.Close()
		if err = read(s, s.Info); s.Err() != nil {
			err = s.Err()
		}
	}
	return failure("read", source, err)
}
