package fetch

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/internal/tree/remotefs"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var errNoMatch = fault.New(fs.ErrNotExist, "no file matches")

// List yields a folder's entries, by name. A folder is an FTP, SFTP or local
// one, a gopher menu or an HTTP index page. With [WithRecursion] or [WithGlob],
// each Name is a path with slashes.
//
// An error, such as an unreadable folder or a listing that the server cut
// short, is yielded in its place, and the rest follows.
func (c *Client) List(ctx context.Context, url string, options ...Option) iter.Seq2[Info, error] {
	call, err := c.newCall("list", url, options)
	switch {
	case err != nil:
		return func(yield func(Info, error) bool) { yield(Info{}, err) }
	case call.links:
		return call.pageLinks(ctx, call.home)
	}
	return call.entries(ctx, call.home)
}

func (c call) entries(ctx context.Context, u *uri.URL) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		start, walker, isGlob, err := c.walker(u)
		if err != nil {
			yield(Info{}, refusal("list", u, err))
			return
		}
		var found bool
		for entry := range walker.Walk(ctx, start) {
			info, err := entry.Info, entry.Err
			if info.Name, found = strings.Join(entry.Path, "/"), true; err != nil {
				err = refusal("list", entry.URL, err)
			}
			if !entry.Again && !yield(info, err) {
				return
			}
		}
		if ctx.Err() != nil {
			yield(Info{}, refusal("list", u, ctx.Err()))
		} else if isGlob && !found {
			yield(Info{}, refusal("list", u, errNoMatch))
		}
	}
}

// walker returns where the walk of u starts, and whether u has a pattern.
func (c call) walker(u *uri.URL) (start *uri.URL, w *tree.Walker, isGlob bool, err error) {
	start, w = u, &tree.Walker{Remote: c, Filter: c.filter, Depth: c.depth, SumsName: c.treeSums, Parallel: c.client.config.Connections}
	w.Thorough = c.shards > 1 // only its own shard would fetch a link, and find it to be a folder
	if c.glob {
		start, w.Pattern, err = tree.SplitGlob(u)
	}
	if isGlob = w.Pattern != nil; !isGlob {
		w.Pattern = tree.Children()
	}
	if c.recursive {
		w.Pattern = w.Pattern.Deep()
	}
	return start, w, isGlob, err
}

// pageLinks yields each file that a page links to, once. One that may not be
// followed comes with an error.
func (c call) pageLinks(ctx context.Context, page *uri.URL) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		var links []Info
		trust := c.serversWord(page)
		err := c.readWhole(ctx, page, checksum.Expected{}, schemes.MaxListing, func(body io.Reader, info Info) (err error) {
			page = info.URL
			links, err = c.readLinks(body, info)
			return err
		})
		if err == nil && len(links) == 0 {
			err = refusal("list", page, fault.New(fs.ErrNotExist, "the page links to no matching file"))
		}
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, link := range links {
			expected, _ := c.expect(link.URL, trust) // what is wrong here fails its download
			expected, _ = c.addListed(expected, link.URL)
			if err = c.client.dispatcher.CheckStep(dispatch.Step{From: page, To: link.URL}, expected); err != nil {
				err = refusal("download", link.URL, err)
			}
			if !yield(link, err) {
				return
			}
		}
	}
}

func (c call) readLinks(body io.Reader, page Info) (links []Info, err error) {
	seen := map[string]bool{page.URL.WithoutFragment().String(): true}
	for link, err := range htmlpage.Links(body, page.URL) {
		if err != nil {
			return nil, err
		}
		path, key := filename.Segments(link.URL), link.URL.WithoutFragment().String()
		name := path[len(path)-1]
		if dispatch.IsWeb(link.URL) && name != "" && !seen[key] && c.filter.Allows(path, false) {
			seen[key] = true
			links = append(links, Info{URL: link.URL, Name: name, Size: -1, Approximate: true})
		}
	}
	return links, nil
}

// FS returns the folder at url as a read-only file system, for [fs.WalkDir],
// [fs.Glob], template.ParseFS and the like. It caches no content, and its files
// cannot seek. Where a server gives no size, Stat reads up to 64 MiB to learn it.
// The context covers all its use.
func (c *Client) FS(ctx context.Context, url string, options ...Option) (fs.FS, error) {
	call, err := c.newCall("list", url, options)
	if err != nil {
		return nil, err
	}
	call.recursive, call.glob = false, false
	return remotefs.New(remotefs.Remote{
		Stat: func(u *uri.URL) (Info, error) { return call.Stat(ctx, u) },
		List: func(u *uri.URL) iter.Seq2[Info, error] { return call.entries(ctx, u) },
		Open: func(u *uri.URL) (io.ReadCloser, Info, error) {
			r, err := call.open(ctx, u)
			if err != nil {
				return nil, Info{}, err
			}
			return r, r.info, nil
		},
	}, call.home), nil
}
