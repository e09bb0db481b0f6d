package dispatch

import (
	"context"
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// attempt goes straight to where the redirects last led, for as long as that
// works. It also returns the last waypoint that it asked.
func (t *Transfer) attempt(ctx context.Context, opts RequestOptions, op operation) (ex *Exchange, reached *waypoint, err error) {
	shortcut := t.resolved.Load()
	if opts.at != nil {
		shortcut = &waypoint{opts.at, opts.referral}
	}
	if shortcut == nil || shortcut.url == t.URL {
		return t.askOriginal(ctx, opts, op)
	}
	ex, reached, err = t.follow(ctx, shortcut, opts, op)
	blameless := ctx.Err() != nil || errors.Is(err, hostlimit.ErrFull) || isAuthorizers(err) || opts.once && errors.Is(err, errors.ErrUnsupported)
	if err == nil || blameless {
		return ex, reached, err
	}
	// The target may have expired, or died. The original URL gives a new one.
	if resolved := t.resolved.Load(); resolved != nil && resolved.url == shortcut.url {
		t.resolved.CompareAndSwap(resolved, nil)
	}
	if fault.IsTransient(err) {
		t.forsaken.Store(reached)
		return nil, reached, err
	}
	return t.follow(ctx, &waypoint{url: t.URL}, opts, op)
}

// askOriginal returns to a mirror that was left, if the original URL proves to
// be a link that works only once.
func (t *Transfer) askOriginal(ctx context.Context, opts RequestOptions, op operation) (ex *Exchange, reached *waypoint, err error) {
	ex, reached, err = t.follow(ctx, &waypoint{url: t.URL}, opts, op)
	_, refused := errors.AsType[*schemes.StatusError](err)
	mirror := t.forsaken.Load()
	switch {
	case err == nil:
		t.forsaken.Store(nil)
	case fault.IsTransient(err) && reached.url != t.URL:
		t.forsaken.Store(reached)
	case refused && !fault.IsTransient(err) && !errors.Is(err, fault.ErrAskAgain) && mirror != nil:
		return t.follow(ctx, mirror, opts, op)
	}
	return ex, reached, err
}
