package fetch

import (
	"context"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/concat"
)

// Concat writes the files that match the pattern in url to w, one after another, and returns how
// many bytes that were. The pattern is as for [WithGlob]. A URL that has none is read as by [Client.Open].
//
// The files come in the byte order of their paths or, if the pattern has a count such as {1..12} and no
// wildcard, in the order of the count. Folders are left out, and no match is [io/fs.ErrNotExist].
// Nothing is written unless the listing is complete. The first failure ends the call,
// so what w has got is always the start of the whole. Small files are read ahead, up to [WithJobs] at once.
func (c *Client) Concat(ctx context.Context, url string, w io.Writer, opts ...Option) (int64, error) {
	h, err := c.handleAt(options.OpOpen, "open", url, append([]Option{WithBatch(), WithGlob()}, opts...))
	if err != nil {
		return 0, err
	}
	selection := h.Selection()
	walk, err := selection.WalkOf(h, h.Home)
	isForOneFile := len(h.Options.Mirrors) > 0 || h.Options.IfChanged != nil
	switch {
	case err != nil:
		return 0, refusal("open", h.Home, err)
	case w == nil:
		return 0, refusal("open", h.Home, fault.Invalid("the writer is nil"))
	case !walk.HasPattern:
		r, err := open(ctx, h, h.Home)
		if err != nil {
			return 0, public(ctx, err)
		}
		defer r.Close()
		n, err := r.WriteTo(w)
		return n, public(ctx, err)
	case isForOneFile:
		return 0, refusal("open", h.Home, fault.Invalid("a fallback, or a condition on the version, is for one file and not for a pattern"))
	case selection.Links, selection.Recursive, selection.SumsName != "":
		return 0, refusal("open", h.Home, fault.Invalid("links, recursion and a tree's checksum files do not apply to a concatenation"))
	}
	n, err := concat.Write(ctx, h, walk, w)
	return n, public(ctx, err)
}
