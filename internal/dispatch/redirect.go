package dispatch

import (
	"context"
	"errors"
	"log/slog"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// MaxRedirects is the most redirects that one attempt follows.
const MaxRedirects = 20

// follow runs op at a waypoint, and again wherever a redirect leads. It also returns the last that it asked.
func (t *Transfer) follow(ctx context.Context, at *waypoint, opts RequestOptions, op operation) (*Exchange, *waypoint, error) {
	for range MaxRedirects + 1 {
		u := at.url
		opts.referral = at.referral
		ex, sent, err := t.authorizedVisit(ctx, u, opts, op)
		redirect, ok := errors.AsType[*schemes.RedirectError](err)
		if !ok {
			return ex, at, err
		}
		next, err := t.dispatcher.adopt(u, redirect.Location)
		if err != nil {
			return nil, at, err
		}
		if err := t.dispatcher.CheckStep(Step{From: u, To: next}, t.access.Checksums); err != nil {
			return nil, at, t.secrets(u, sent).Hide(err)
		}
		if !next.HasFragment() && u.HasFragment() {
			next = next.WithFragment(u.Fragment())
		}
		if logger := t.dispatcher.Logger; logger.Enabled(ctx, slog.LevelInfo) {
			logger.InfoContext(ctx, "redirected", "to", t.secrets(u, sent).Mask(next.Redacted()))
		}
		at = &waypoint{next, at.referral.after(u, redirect)}
	}
	return nil, at, fault.New(schemes.ErrTooLarge, "more than %d redirects; the server is probably in a loop", MaxRedirects)
}
