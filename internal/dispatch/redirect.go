package dispatch

import (
	"context"
	"errors"
	"log/slog"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// MaxRedirects is the most redirects that one attempt follows.
const MaxRedirects = 20

// follow runs op on u, and again wherever a redirect leads. It also returns the last URL that it asked for.
func (t *Transfer) follow(ctx context.Context, u *uri.URL, ask Ask, op operation) (*Exchange, *uri.URL, error) {
	for range MaxRedirects + 1 {
		ex, sent, err := t.authorizedVisit(ctx, u, ask, op)
		redirect, ok := errors.AsType[*schemes.RedirectError](err)
		if !ok {
			return ex, u, err
		}
		next, err := t.dispatcher.adopt(u, redirect.Location)
		if err != nil {
			return nil, u, err
		}
		if err := t.dispatcher.CheckStep(Step{From: u, To: next}, t.access.Voucher); err != nil {
			return nil, u, t.secrets(u, sent).Hide(err)
		}
		if !next.HasFragment() && u.HasFragment() {
			next = next.WithFragment(u.Fragment())
		}
		if logger := t.dispatcher.Logger; logger.Enabled(ctx, slog.LevelInfo) {
			logger.InfoContext(ctx, "redirected", "to", t.secrets(u, sent).Mask(next.Redacted()))
		}
		u = next
	}
	return nil, u, fault.New(schemes.ErrTooLarge, "more than %d redirects; the server is probably in a loop", MaxRedirects)
}
