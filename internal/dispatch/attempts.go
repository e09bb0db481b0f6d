package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
)

// maxLessons is how often a handler may learn how to ask, at no cost: from a
// proxy, a server's login, and what it takes of an upload.
const maxLessons = 6

// run repeats op until it succeeds or the budget is spent.
func (t *Transfer) run(ctx context.Context, opts RequestOptions, op operation) (*Exchange, error) {
	for lessons := 0; ; {
		ex, reached, err := t.attempt(ctx, opts, op)
		switch {
		case err == nil:
			t.setback.Store(nil)
			return ex, nil
		case errors.Is(err, fault.ErrAskAgain) && lessons < maxLessons:
			lessons++
			continue
		case !opts.retries(), isAuthorizers(err):
			return nil, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		wait, ok := t.chargeRequest(ctx, reached.url, err)
		if !ok {
			t.giveUp(reached.url, err)
			return nil, err
		}
		if err := pause.For(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// Retry charges the failure of a body to the budget, and waits for the next attempt's
// turn. If there is to be none, it returns the error to report.
func (t *Transfer) Retry(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait, ok := t.charge(ctx, cause, t.Budget.Next)
	if !ok {
		return cause
	}
	return pause.For(ctx, wait)
}

// Restart is Retry for a transfer that starts again from its first byte.
func (t *Transfer) Restart(ctx context.Context, cause error, charged bool) error {
	wait, ok := t.Budget.Restart(charged)
	if !ok {
		return cause
	}
	t.dispatcher.Logger.InfoContext(ctx, "starting again", "url", t.URL.Redacted(), "cause", cause.Error())
	t.resolved.Store(nil)
	return pause.For(ctx, wait)
}

// Explain adds what lay behind an error: the failure that used up the time until
// a deadline, or the page that failed a checksum.
func (t *Transfer) Explain(err error) error {
	setback, objection := t.setback.Load(), t.objection.Load()
	switch {
	case setback != nil && errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, setback.cause):
		return fmt.Errorf("%w while retrying after: %w", err, setback.cause)
	case objection != nil && errors.Is(err, fault.ErrChecksum):
		return fmt.Errorf("%w; %s", err, (*objection).Error())
	}
	return err
}
