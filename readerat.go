package fetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/readat"
)

// ReaderAt is random access to one version of a resource, with a cache, and
// read-ahead for each position that is read in order. If the resource changes,
// reads fail with [ErrChanged]. It is safe for concurrent use.
type ReaderAt struct {
	reader *readat.Reader
	source *stream.Source
	cancel context.CancelCauseFunc
}

// WithCache sets how many bytes a [ReaderAt] keeps, in whole blocks of 16 KiB and
// one at least. The positions being read share it for their read-ahead, and each
// can use 4 MiB. With 0 it is the default, 8 MiB.
func WithCache(bytes int64) Option {
	return func(s *settings) {
		s.require(bytes >= 0, "the size of a cache cannot be negative")
		s.cache = bytes
	}
}

// OpenReaderAt opens a URL for random access, as [archive/zip.NewReader] needs.
// It fails with [errors.ErrUnsupported] if the server has no ranges or names no
// version, or if a checksum applies, since that judges only a whole. The context
// covers the reading too.
func (c *Client) OpenReaderAt(ctx context.Context, url string, options ...Option) (*ReaderAt, error) {
	call, u, err := c.newCall("open", url, options)
	if err != nil {
		return nil, err
	}
	expected, err := call.expect(u)
	if err == nil && (!expected.IsZero() || call.settings.checks.Partial) {
		err = fault.New(errors.ErrUnsupported, "random access does not go with a checksum or a range")
	}
	if err = cmp.Or(err, call.settings.checkOnePlace()); err != nil {
		return nil, refusal("open", u, err)
	}
	source := call.caller(u).Source(u, stream.Use{Screen: call.screen(u)})
	ctx, cancel := context.WithCancelCause(ctx)
	reader, err := readat.Open(ctx, source, call.settings.cache)
	if err != nil {
		cancel(nil)
		return nil, public(source.Failure("open", err))
	}
	return &ReaderAt{reader, source, cancel}, nil
}

// Info describes the resource.
func (r *ReaderAt) Info() Info { return withVersion(r.reader.Info) }

// Size returns the resource's length.
func (r *ReaderAt) Size() int64 { return r.reader.Info.Size }

// ReadAt implements [io.ReaderAt].
func (r *ReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.reader.ReadAt(p, offset)
	return n, public(r.source.Failure("read", err))
}

// Close interrupts any reads, and makes later ones fail.
func (r *ReaderAt) Close() error {
	r.cancel(fs.ErrClosed)
	return nil
}
