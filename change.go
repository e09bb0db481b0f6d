package fetch

import (
	"cmp"
	"context"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// Remove deletes the file, symlink or empty folder at url, and never what a symlink
// leads to. A URL that ends in a slash must be a folder's. The error is
// [io/fs.ErrNotExist] if there is nothing, and [io/fs.ErrExist] for a folder
// that is not empty.
//
// No redirect is followed. After a lost reply, Remove looks at what is there
// before it tries again. With [WithDryRun], no server is asked.
func (c *Client) Remove(ctx context.Context, url string, opts ...Option) error {
	h, err := c.handleAt(options.OpRemove, "remove", url, opts)
	if err != nil {
		return err
	}
	if err := checkOneName(h); err != nil {
		return refusal("remove", h.Home, err)
	}
	file := h.Transfer(h.Home)
	return public(ctx, file.Failure("remove", file.Remove(ctx, h.Options.DryRun)))
}

// Rename gives a file or symlink another name on the same server, under the login of
// from. It makes the folders that are missing, and replaces a file or symlink that is
// in the way. If either URL is a folder's, the error is [ErrIsDir]. A failure
// leaves both files intact.
//
// Redirects, lost replies and dry runs are as for [Client.Remove].
func (c *Client) Rename(ctx context.Context, from, to string, opts ...Option) error {
	h, err := c.handleAt(options.OpRename, "rename", from, opts)
	if err != nil {
		return err
	}
	target, err := c.Resolve(nil, to)
	if err == nil {
		err = cmp.Or(checkOneName(h), checkWholeName(target))
	}
	if err != nil {
		return refusal("rename", h.Home, err)
	}
	file := h.Transfer(h.Home)
	journal := transfer.OnServer(h, h.Home).FreshJournal(ctx, target)
	return public(ctx, file.Failure("rename", file.Rename(ctx, target, h.Options.DryRun, journal)))
}

// checkOneName refuses a call whose URL is cut short, or is left out by its own options.
func checkOneName(h remote.Handle) error {
	return cmp.Or(h.Options.Selection.CheckOne(h.Home), checkWholeName(h.Home))
}

func checkWholeName(u *uri.URL) error {
	if u.HasFragment() {
		return fault.Invalid(`a "#" would cut the name short; write it as %%23`)
	}
	return nil
}
