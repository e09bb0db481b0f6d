package fetch

import (
	"cmp"
	"context"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// Remove deletes the file, link or empty folder at url, and never what a link
// leads to. A URL that ends in a slash must be a folder's. The error is
// [io/fs.ErrNotExist] if there is nothing, and [io/fs.ErrExist] for a folder
// that is not empty.
//
// No redirect is followed. After a lost reply, Remove looks at what is there
// before it tries again. With [WithDryRun], no server is asked.
func (c *Client) Remove(ctx context.Context, url string, options ...Option) error {
	call, u, err := c.newCall("remove", url, options)
	if err != nil {
		return err
	}
	if err := call.checkChange(u); err != nil {
		return refusal("remove", u, err)
	}
	source := call.caller(u).Source(u, stream.Use{})
	err = source.Remove(ctx, call.settings.saving.DryRun)
	return public(source.Failure("remove", err))
}

// Rename gives a file or link another name on the same server, under the login of
// from. It makes the folders that are missing, and replaces a file or link that is
// in the way. If either URL is a folder's, the error is [ErrIsDir]. A failure
// leaves both files intact.
//
// Redirects, lost replies and dry runs are as for [Client.Remove].
func (c *Client) Rename(ctx context.Context, from, to string, options ...Option) error {
	call, u, err := c.newCall("rename", from, options)
	if err != nil {
		return err
	}
	target, err := c.parse(nil, to)
	if err != nil {
		return refusal("rename", u, err)
	}
	if err := cmp.Or(call.checkChange(u), checkWholeName(target)); err != nil {
		return refusal("rename", u, err)
	}
	source := call.caller(u).Source(u, stream.Use{})
	err = source.Rename(ctx, target, call.settings.saving.DryRun)
	return public(source.Failure("rename", err))
}

// checkChange refuses the options by which a caller could mean more than the one
// file at u, or less, or only on some condition.
func (c call) checkChange(u *uri.URL) error {
	s := c.settings
	switch {
	case s.selection.Expands(), s.shards > 1:
		return fault.Invalid("this call takes one name, and no recursion, pattern, links or shard; list the files, and give it each")
	case !s.checks.Given.IsZero(), len(s.checks.Files) > 0, s.checks.Partial:
		return fault.Invalid("this call reads no bytes, so it takes no checksum or range")
	case s.saving.IfExists != Update && s.saving.IfExists != Overwrite:
		return fault.Invalid("this call cannot spare an existing file")
	}
	return cmp.Or(s.selection.CheckOne(u), s.checkUnconditional(), checkWholeName(u))
}

func checkWholeName(u *uri.URL) error {
	if u.HasFragment() {
		return fault.Invalid(`a "#" would cut the name short; write it as %%23`)
	}
	return nil
}
