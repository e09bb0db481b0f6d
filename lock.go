package fetch

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/pin"
	"github.com/fetch/fetch/internal/transfer"
)

// Lock reads each job's file, saves none, and writes their URLs, names and SHA-256s to the lock
// file at path. That is a list for [Client.ReadJobs], in the order of the names, and holds no
// password or signature of a signed URL. A URL whose query may hold a credential is [ErrBlocked]; see [WithKeepQuery].
// Where a handler is a [schemes.Permalinker], as that of hf is, a pin has the URL of the version that was read.
//
// The pins that the file has already are kept. One that contradicts its job's checksums or size is [ErrChecksum],
// and its file is read again only to compare one that the pin lacks.
//
// The results come as from [Client.DownloadAll], each with its Checksum: a new pin is [Saved], a kept one
// [Unchanged], and one that [WithRenewal] changed [Differs]. The file is written after the last, and
// only if all succeeded. Pins that another process has added meanwhile are kept. If jobs is nil, they are those of the lock file.
func (c *Client) Lock(ctx context.Context, path string, jobs iter.Seq[Job], opts ...Option) iter.Seq[Result] {
	return results(ctx, "lock", func() (iter.Seq[transfer.Result], error) {
		h, converted, err := c.startBatch(options.OpLock, jobs, append([]Option{WithKeepInCache()}, opts...))
		if err = cmp.Or(c.checkLocal("the lock file", path), err); err != nil {
			return nil, err
		}
		return pin.Lock(ctx, h, path, converted), nil
	})
}

// WithRenewal makes [Client.Lock] read the files that have a pin too, and pin what they are now. A pin
// whose file is gone fails with [io/fs.ErrNotExist], also if it is only below a folder or a pattern that a job names.
func WithRenewal() Option { return func(o *options.Options) { o.Renew = true } }

// WithKeepQuery lets [Client.Lock] store the query parameters of those names, though they look like credentials.
func WithKeepQuery(names ...string) Option {
	return func(o *options.Options) { o.KeepQuery = slices.Concat(o.KeepQuery, names) }
}

// WithLocked refuses, with [ErrBlocked], a file that has no checksum. A batch reads all its jobs
// first, and transfers nothing if it refuses one, or one has an error.
func WithLocked() Option { return func(o *options.Options) { o.Locked = true } }

// Verify checks the file that each job would save, in parallel and with no network. It is [Unchanged],
// or else has an Err: [Missing] with [io/fs.ErrNotExist], and [Differs] with [ErrChecksum]. A job without a checksum fails,
// and so does a call with no jobs. A job that has a Name needs no URL.
func (c *Client) Verify(ctx context.Context, jobs iter.Seq[Job], opts ...Option) iter.Seq[Result] {
	return results(ctx, "verify", func() (iter.Seq[transfer.Result], error) {
		h, converted, err := c.startBatch(options.OpVerify, jobs, opts)
		if err != nil {
			return nil, err
		}
		return pin.Verify(ctx, h, converted), nil
	})
}
