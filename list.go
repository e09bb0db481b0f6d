package fetch

import (
	"context"
	"iter"
)

// List yields a folder's entries, by name. A folder is an FTP, SFTP or local
// one, a gopher menu, a WebDAV collection, an HTTP index or a public bucket's
// listing. With [WithRecursion] or [WithGlob], each Name is a path with slashes.
//
// A store that lists in pages gives them in its own order. Each is yielded
// before the next is asked for, and has its own retries.
//
// An error, such as an unreadable folder or a listing that the server cut
// short, is yielded in its place, and the rest follows.
func (c *Client) List(ctx context.Context, url string, options ...Option) iter.Seq2[Info, error] {
	call, u, err := c.newCall("list", url, options)
	if err == nil {
		err = refusal("list", u, call.settings.checkUnconditional())
	}
	if err != nil {
		return func(yield func(Info, error) bool) { yield(Info{}, err) }
	}
	site, selection := call.Site(u), call.selection()
	if selection.Links {
		return publicEntries(site.Links(ctx, u, selection.Filter, call.settings.checks))
	}
	return publicEntries(selection.Entries(ctx, site, u))
}

func publicEntries(entries iter.Seq2[Info, error]) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for info, err := range entries {
			if !yield(info, public(err)) {
				return
			}
		}
	}
}
