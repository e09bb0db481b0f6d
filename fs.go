package fetch

import (
	"context"
	"io"
	"io/fs"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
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
func (c *Client) FS(ctx context.Context, url string, options ...Option) (fs.FS, error) {
	call, home, err := c.newCall("list", url, options)
	if err != nil {
		return nil, err
	}
	if err := call.settings.checkUnconditional(); err != nil {
		return nil, refusal("list", home, err)
	}
	if !call.settings.selection.Period.IsZero() {
		return nil, refusal("list", home, fault.Invalid("a file system cannot choose its files by age"))
	}
	if err := call.settings.checkOnePlace(); err != nil {
		return nil, refusal("open", home, err)
	}
	call.settings.selection.Recursive, call.settings.selection.Glob = false, false
	site, selection := call.Site(home), call.selection()
	return remotefs.New(ctx, remotefs.Remote{
		Traits: site.Traits,
		Stat: func(ctx context.Context, u *uri.URL) (Info, error) {
			info, err := site.Stat(ctx, u)
			return withVersion(info), public(err)
		},
		List: func(ctx context.Context, u *uri.URL) iter.Seq2[Info, error] {
			return publicEntries(selection.Entries(ctx, site, u))
		},
		Open: func(ctx context.Context, u *uri.URL) (*remotefs.Body, error) {
			r, err := call.open(ctx, home, u)
			if err != nil {
				return nil, public(err)
			}
			return fileBody(ctx, r), nil
		},
	}, home), nil
}

func fileBody(ctx context.Context, r *resource.Reader) *remotefs.Body {
	body := &remotefs.Body{ReadCloser: &Resource{reader: r}, Info: withVersion(r.Info), Length: r.Length, HasChecksum: r.HasChecksum()}
	if r.CanReopen() {
		body.From = func(offset int64) (io.ReadCloser, error) {
			rest, err := r.Reopen(ctx, offset)
			if err != nil {
				return nil, public(err)
			}
			return &Resource{reader: rest}, nil
		}
	}
	return body
}
