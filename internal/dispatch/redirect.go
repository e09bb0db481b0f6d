package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// MaxRedirects is the most redirects that one attempt follows.
const MaxRedirects = 20

// follow runs op on u, and again wherever a redirect leads.
func (t *Transfer) follow(ctx context.Context, u *uri.URL, ask Ask, op operation) (*Exchange, error) {
	for range MaxRedirects + 1 {
		ex, err := t.visit(ctx, u, ask, op)
		redirect, ok := errors.AsType[*schemes.RedirectError](err)
		if !ok {
			return ex, err
		}
		next := redirect.Location
		if err := t.access.MayLead(u, next); err != nil {
			return nil, t.secrets(u, t.login(u)).Hide(err)
		}
		if !next.HasFragment() && u.HasFragment() {
			next = next.WithFragment(u.Fragment())
		}
		t.dispatcher.Logger.Info("redirected", "to", t.showStep(u, next))
		u = next
	}
	return nil, fault.New(schemes.ErrTooLarge, "more than %d redirects; the server is probably in a loop", MaxRedirects)
}

// showStep words a redirect's target for the log, if that is being written.
func (t *Transfer) showStep(from, to *uri.URL) string {
	if !t.dispatcher.Logger.Enabled(context.Background(), slog.LevelInfo) {
		return ""
	}
	return t.secrets(from, t.login(from)).Mask(to.Redacted())
}

// IsWeb reports whether a server may send a client to u.
func IsWeb(u *uri.URL) bool {
	return slices.Contains([]string{"http", "https", "ftp", "ftps"}, u.Scheme())
}

// MayLead checks a step, by redirect or link, that a server chose.
func (a *Access) MayLead(from, to *uri.URL) error {
	if !IsWeb(to) {
		return fault.New(fault.ErrBlocked, "refused to follow the server to a %s: URL", to.Scheme())
	}
	if isEncrypted(from) && !isEncrypted(to) && !a.AllowDowngrade {
		return fault.New(fault.ErrBlocked, "refused to follow the server from TLS to plain text (%s); give a checksum, or use --allow-downgrade", to.Redacted())
	}
	return nil
}

// IsSecure reports that nobody on the network can change what u gives.
func IsSecure(u *uri.URL) bool { return isEncrypted(u) || u.Host() == "" }

func isEncrypted(u *uri.URL) bool {
	return slices.Contains([]string{"https", "ftps", "ftpes", "sftp"}, u.Scheme())
}
