package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
)

const (
	// Waits longer than this are announced as warnings.
	noticeableWait = 10 * time.Second
	// maxLessons is how often a handler may learn how to ask, at no cost: from a
	// proxy, a server's login, and what it takes of an upload.
	maxLessons = 6
)

// run repeats op until it succeeds or the budget is spent.
func (t *Transfer) run(ctx context.Context, ask Ask, op operation) (*Exchange, error) {
	for lessons := 0; ; {
		ex, err := t.attempt(ctx, ask, op)
		if errors.Is(err, fault.ErrAskAgain) && lessons < maxLessons {
			lessons++
			continue
		}
		if err == nil {
			t.setback.Store(nil)
		}
		if err == nil || !ask.retries() {
			return ex, err
		}
		if err := t.Retry(ctx, err); err != nil {
			return nil, err
		}
	}
}

// Retry charges a failure to the budget and waits for the next attempt's turn.
// If there is to be none, it returns the error to report.
func (t *Transfer) Retry(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait, ok := t.charge(cause)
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
	t.dispatcher.Logger.Info("starting again", "url", t.URL.Redacted(), "cause", cause.Error())
	t.resolved.Store(nil)
	return pause.For(ctx, wait)
}

func (t *Transfer) charge(cause error) (time.Duration, bool) {
	wait, ok := t.Budget.Next(cause)
	if ok {
		t.setback.Store(&cause)
		level := slog.LevelInfo
		if wait > noticeableWait {
			level = slog.LevelWarn
		}
		t.dispatcher.Logger.Log(context.Background(), level, "retrying",
			"url", t.URL.Redacted(), "wait", wait.Round(time.Millisecond), "cause", cause.Error())
	}
	return wait, ok
}

// Explain adds what lay behind an error: the failure that used up the time until
// a deadline, or the page that failed a checksum.
func (t *Transfer) Explain(err error) error {
	setback, objection := t.setback.Load(), t.objection.Load()
	switch {
	case setback != nil && errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, *setback):
		return fmt.Errorf("%w while retrying after: %w", err, *setback)
	case objection != nil && errors.Is(err, fault.ErrChecksum):
		return fmt.Errorf("%w; %s", err, (*objection).Error())
	}
	return err
}

// attempt goes straight to where the redirects last led, for as long as that works.
func (t *Transfer) attempt(ctx context.Context, ask Ask, op operation) (*Exchange, error) {
	shortcut := cmp.Or(ask.at, t.resolved.Load(), t.URL)
	if shortcut == t.URL {
		return t.follow(ctx, t.URL, ask, op)
	}
	ex, err := t.follow(ctx, shortcut, ask, op)
	blameless := ctx.Err() != nil || errors.Is(err, hostlimit.ErrFull) || ask.once && errors.Is(err, errors.ErrUnsupported)
	if err == nil || blameless {
		return ex, err
	}
	// The target may have expired. The original URL gives a new one.
	t.resolved.CompareAndSwap(shortcut, nil)
	if fault.IsTransient(err) {
		return nil, err
	}
	return t.follow(ctx, t.URL, ask, op)
}
