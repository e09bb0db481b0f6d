package fetch

import (
	"context"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/measure"
)

// Usage is a number of files, and the sum of their sizes.
type Usage struct{ Files, Bytes int64 }

// DiskUsage counts the files in and below the folder at url, or the one file there. It takes the
// patterns and filters of [Client.List]; a folder that a pattern matches counts with all below it.
// Folders, their markers and symlinks are no files, and no symlink below url is followed.
//
// The total is exact, or there is none. A listing that is incomplete is an error, and a file whose
// listed size is missing or rounded is asked for its own. No entry is kept in memory once it is counted.
func (c *Client) DiskUsage(ctx context.Context, url string, opts ...Option) (Usage, error) {
	h, err := c.handleAt(options.OpList, "list", url, append([]Option{WithBatch()}, opts...))
	if err != nil {
		return Usage{}, err
	}
	if h.Options.Selection.Links {
		return Usage{}, refusal("list", h.Home, fault.Invalid("a page's links have no total"))
	}
	total, err := measure.Count(ctx, h)
	return Usage(total), public(ctx, fault.Before("list", h.Home, err))
}
