package fetch

import (
	"context"

	"github.com/fetch/fetch/internal/stream"
)

// Remove deletes the file, link or empty folder at url.
func (c *Client) Remove(ctx context.Context, url string, options ...Option) error {
	call, u, err := c.newCall("remove", url, options)
	if err != nil {
		return err
	}
	source := call.caller(u).Source(u, stream.Use{})
	return public(source.Failure("remove", source.Remove(ctx)))
}

// Rename moves a file within one server, and replaces any that is in its way.
func (c *Client) Rename(ctx context.Context, from, to string, options ...Option) error {
	call, u, err := c.newCall("rename", from, options)
	if err != nil {
		return err
	}
	target, err := c.parse(nil, to)
	if err != nil {
		return refusal("rename", u, err)
	}
	source := call.caller(u).Source(u, stream.Use{})
	return public(source.Failure("rename", source.Rename(ctx, target)))
}
