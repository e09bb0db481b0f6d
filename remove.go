package fetch

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/remove"
	"github.com/fetch/fetch/internal/transfer"
)

// RemoveAll deletes the file or symlink at each URL or, without a scheme, local path. A folder needs [WithRecursion], and
// is otherwise [ErrIsDir]. With [WithGlob], a URL stands for its matches. No symlink is followed from the named file or folder down.
// A name that is missing, or a pattern with no match, is [io/fs.ErrNotExist]. One failure does not stop the rest.
//
// [WithInclude], [WithExclude], [WithOlderThan], [WithNewerThan] and [WithDepth] choose among the files. The named folder
// then stays, as does any that still holds something. A file whose age is in doubt stays too.
//
// Nothing is removed, with [ErrBlocked], if more files would go than [WithMaxDelete] allows, over all the URLs. Without that
// option, the same holds if all of a bucket, server, disk or home folder would go, or of "." or "..".
//
// Each file that goes has a [Deleted] result, and folders have none. The results come as from [Client.DownloadAll].
func (c *Client) RemoveAll(ctx context.Context, urls []string, opts ...Option) iter.Seq[Result] {
	return results(ctx, "remove", func() (iter.Seq[transfer.Result], error) {
		h, err := c.handle(options.OpRemoveAll, slices.Concat([]Option{WithBatch()}, opts))
		if err != nil {
			return nil, err
		}
		h.MarkLinks = true
		args := make([]remove.Argument, len(urls))
		for i, text := range urls {
			if args[i], err = c.toRemove(h, text); err != nil {
				return nil, err
			}
		}
		return remove.All(ctx, h, args), nil
	})
}

// WithProtected makes [Client.RemoveAll] skip these local files, however they are reached, as a program would its own log.
// [Client.Move] skips one that is among its sources.
func WithProtected(paths ...string) Option {
	return func(o *options.Options) { o.Protected = append(o.Protected, paths...) }
}

// WithRootGuard makes [Client.RemoveAll] refuse all of a bucket, server, disk or home folder even with [WithMaxDelete] or
// [WithExclude]. It is for a program that adds those to every call, so that they do not show what its user means.
func WithRootGuard() Option { return func(o *options.Options) { o.GuardsRoots = true } }

// toRemove parses one URL or path, and checks it against the policy.
func (c *Client) toRemove(h remote.Handle, text string) (arg remove.Argument, err error) {
	if strings.TrimSpace(text) == "" {
		return arg, fault.Invalid("a name is empty, so nothing was deleted")
	}
	parse, isURL := disk.URL, c.isURL(text)
	if isURL {
		parse = c.remote.Parse
	}
	u, err := parse(text)
	if err == nil {
		err = checkWholeName(u)
	}
	if err == nil {
		err = cmp.Or(c.dispatcher.CheckScheme(u), h.CheckServed(u))
	}
	switch {
	case err != nil:
	case !isURL:
		arg.Path = text
	case u.Scheme() == "file":
		arg.Path, err = disk.Path(u)
	default:
		arg.URL = u
	}
	return arg, err
}
