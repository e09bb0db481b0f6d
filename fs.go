package fetch

import (
	"context"
	"io"
	"io/fs"
	"iter"

	"github.com/fetch/fetch/internal/tree/remotefs"
	"github.com/fetch/fetch/uri"
)

// FS returns the folder at url as a read-only file system, for [fs.WalkDir],
// [fs.Glob], template.ParseFS and the like. It caches no content, and its files
// cannot seek. Where a server gives no size, Stat reads up to 64 MiB to learn it.
// The context covers all its use.
func (c *Client) FS(ctx context.Context, url string, options ...Option) (fs.FS, error) {
	call, home, err := c.newCall("list", url, options)
	if err != nil {
		return nil, err
	}
	call.settings.selection.Recursive, call.settings.selection.Glob = false, false
	site, selection := call.Site(home), call.selection()
	return remotefs.New(remotefs.Remote{
		Stat: func(u *uri.URL) (Info, error) {
			info, err := site.Stat(ctx, u)
			return info, public(err)
		},
		List: func(u *uri.URL) iter.Seq2[Info, error] { return publicEntries(selection.Entries(ctx, site, u)) },
		Open: func(u *uri.URL) (io.ReadCloser, Info, error) {
			r, err := call.open(ctx, home, u)
			if err != nil {
				return nil, Info{}, public(err)
			}
			return &Resource{reader: r}, r.Info, nil
		},
	}, home), nil
}
