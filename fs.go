package fetch

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/walk/remotefs"
	"github.com/fetch/fetch/uri"
)

// FS returns the folder at url as a read-only file system, for [fs.WalkDir],
// [net/http.FileServerFS], template.ParseFS and the like. It caches no content.
// Where a server gives no size, Stat reads up to 64 MiB to learn it. The Sys of
// each [fs.FileInfo] is an [Info]. The context covers all its use. [WithRange] cuts what
// each file gives, but not the size that it reports.
//
// A file is an [io.Seeker], and gives the version that was opened or fails with
// [ErrChanged]. A seek costs a request at the next read, or none if it is short.
// Without ranges, a size or a version, going back reads from the start again. So
// it does with a checksum, which the whole file must match before a seek gives any byte.
func (c *Client) FS(ctx context.Context, url string, opts ...Option) (fs.FS, error) {
	oneLevel := func(o *options.Options) { o.Selection.Recursive, o.Selection.Glob = false, false }
	h, err := c.handleAt(options.OpFS, "list", url, append(slices.Clip(opts), oneLevel))
	if err != nil {
		return nil, err
	}
	return remotefs.New(ctx, remotefs.Remote{
		Traits: h.Traits,
		Stat: func(ctx context.Context, u *uri.URL) (Info, error) {
			info, err := h.Stat(ctx, u)
			return withVersion(info), public(ctx, err)
		},
		List: func(ctx context.Context, u *uri.URL) iter.Seq2[Info, error] {
			return publicEntries(ctx, h.Selection().Entries(ctx, h, u))
		},
		Open: func(ctx context.Context, u *uri.URL) (*remotefs.Body, error) {
			r, err := open(ctx, h, u)
			if err != nil {
				return nil, public(ctx, err)
			}
			return fileBody(ctx, r), nil
		},
	}, h.Home), nil
}

func fileBody(ctx context.Context, r *resource.Reader) *remotefs.Body {
	body := &remotefs.Body{ReadCloser: &Resource{ctx: ctx, reader: r}, Info: withVersion(r.Info), Length: r.Length, HasChecksum: r.HasChecksum()}
	if r.CanReopen() {
		body.From = func(offset int64) (io.ReadCloser, error) {
			rest, err := r.Reopen(ctx, offset)
			if err != nil {
				return nil, public(ctx, err)
			}
			return &Resource{ctx: ctx, reader: rest}, nil
		}
	}
	return body
}
