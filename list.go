package fetch

import (
	"context"
	"iter"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
)

// List yields a folder's entries, by name. A folder is an FTP, SFTP or local
// one, a gopher menu, a WebDAV collection, an HTTP index or a public bucket's
// listing. With [WithRecursion] or [WithGlob], each Name is a path with slashes.
//
// A URL with no bucket, such as "s3://", lists the account's buckets as folders. No other call takes one.
//
// A store that lists in pages gives them in its own order. Each is yielded
// before the next is asked for, and has its own retries.
//
// An error, such as an unreadable folder or a listing that the server cut
// short, is yielded in its place, and the rest follows.
func (c *Client) List(ctx context.Context, url string, opts ...Option) iter.Seq2[Info, error] {
	h, err := c.handleAt(options.OpList, "list", url, opts)
	switch {
	case err != nil:
		return func(yield func(Info, error) bool) { yield(Info{}, err) }
	case h.Options.Selection.Links:
		return publicEntries(ctx, h.Links(ctx, h.Home))
	}
	return publicEntries(ctx, h.Selection().Entries(ctx, remote.WithBuckets{Handle: h}, h.Home))
}

func publicEntries(ctx context.Context, entries iter.Seq2[Info, error]) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for info, err := range entries {
			if !yield(info, public(ctx, err)) {
				return
			}
		}
	}
}
