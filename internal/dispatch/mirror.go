package dispatch

import (
	"cmp"
	"context"
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// attempt goes straight to where the redirects last led, for as long as that
// works. It also returns the last URL that it asked for.
func (t *Transfer) attempt(ctx context.Context, ask Ask, op operation) (ex *Exchange, reached *uri.URL, err error) {
	shortcut := cmp.Or(ask.at, t.resolved.Load(), t.URL)
	if shortcut == t.URL {
		return t.askOriginal(ctx, ask, op)
	}
	ex, reached, err = t.follow(ctx, shortcut, ask, op)
	blameless := ctx.Err() != nil || errors.Is(err, hostlimit.ErrFull) || isAuthorizers(err) || ask.once && errors.Is(err, errors.ErrUnsupported)
	if err == nil || blameless {
		return ex, reached, err
	}
	// The target may have expired, or died. The original URL gives a new one.
	t.resolved.CompareAndSwap(shortcut, nil)
	if fault.IsTransient(err) {
		t.forsaken.Store(reached)
		return nil, reached, err
	}
	return t.follow(ctx, t.URL, ask, op)
}

// askOriginal returns to a mirror that was left, if the original URL proves to
// be a link that works only once.
func (t *Transfer) askOriginal(ctx context.Context, ask Ask, op operation) (ex *Exchange, reached *uri.URL, err error) {
	ex, reached, err = t.follow(ctx, t.URL, ask, op)
	_, refused := errors.AsType[*schemes.StatusError](err)
	mirror := t.forsaken.Load()
	switch {
	case err == nil:
		t.forsaken.Store(nil)
	case fault.IsTransient(err) && reached != t.URL:
		t.forsaken.Store(reached)
	case refused && !fault.IsTransient(err) && !errors.Is(err, fault.ErrAskAgain) && mirror != nil:
		return t.follow(ctx, mirror, ask, op)
	}
	return ex, reached, err
}
