package fetch

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/readat"
)

// ReaderAt is random access to one version of a resource, with a cache, and
// read-ahead for each position that is read in order. If the resource changes,
// reads fail with [ErrChanged]. It is safe for concurrent use.
type ReaderAt struct {
	ctx    context.Context
	reader *readat.Reader
	source *stream.Source
	cancel context.CancelCauseFunc
	// progress may be nil. done counts the bytes that have been read.
	progress func(done, size int64)
	done     atomic.Int64
}

// WithCache sets how many bytes a [ReaderAt] keeps, in whole blocks of 16 KiB and
// one at least. The positions being read share it for their read-ahead, and each
// can use 4 MiB. With 0 it is the default, 8 MiB.
func WithCache(bytes int64) Option {
	return func(o *options.Options) {
		o.Require(bytes >= 0, "the size of a cache cannot be negative")
		o.ReadAtCache = bytes
	}
}

// OpenReaderAt opens a URL for random access, as [archive/zip.NewReader] needs.
// It fails with [errors.ErrUnsupported] if the server has no ranges or names no
// version, or if a checksum applies, since that verifies only a whole. The context
// covers the reading too. Progress is the sum of all reads, up to the size.
func (c *Client) OpenReaderAt(ctx context.Context, url string, opts ...Option) (*ReaderAt, error) {
	h, err := c.handleAt(options.OpOpenReaderAt, "open", url, opts)
	if err != nil {
		return nil, err
	}
	file, err := h.File(h.Home)
	if err == nil && !file.Expected.IsZero() {
		err = fault.New(errors.ErrUnsupported, "a checksum does not apply to random access")
	}
	if err != nil {
		return nil, refusal("open", h.Home, err)
	}
	file.Paced = false
	source := file.Sources()[0]
	reading, cancel := context.WithCancelCause(ctx)
	reader, err := readat.Open(reading, source, h.Options.ReadAtCache)
	if err != nil {
		cancel(nil)
		return nil, public(ctx, source.Failure("open", err))
	}
	return &ReaderAt{ctx: ctx, reader: reader, source: source, cancel: cancel, progress: h.Progress(h.Home, "")}, nil
}

// Info describes the resource.
func (r *ReaderAt) Info() Info { return withVersion(r.reader.Info) }

// Size returns the resource's length.
func (r *ReaderAt) Size() int64 { return r.reader.Info.Size }

// ReadAt implements [io.ReaderAt].
func (r *ReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.reader.ReadAt(p, offset)
	if n > 0 && r.progress != nil {
		r.progress(min(r.done.Add(int64(n)), r.Size()), r.Size())
	}
	return n, public(r.ctx, r.source.Failure("read", err))
}

// Close interrupts any reads, and makes later ones fail.
func (r *ReaderAt) Close() error {
	r.cancel(fs.ErrClosed)
	return nil
}
