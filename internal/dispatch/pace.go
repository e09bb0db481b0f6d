package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/uri"
)

const (
	// Waits longer than this are announced as warnings.
	noticeableWait = 10 * time.Second
	// knockEvery is the time between knocks, in first pauses.
	knockEvery = 4
)

// setback is a failure, and when the attempt after it is due.
type setback struct {
	cause error
	due   time.Time
}

// chargeRequest takes the failure of a request for u, and says whether and when to try again.
func (t *Transfer) chargeRequest(ctx context.Context, u *uri.URL, cause error) (wait time.Duration, ok bool) {
	if errors.Is(cause, health.ErrNotTried) {
		return 0, t.mayFindAnotherMirror(u, cause)
	}
	if !health.IsOutage(cause) {
		return t.charge(ctx, cause, t.Budget.Next)
	}
	host := t.access.Health.Host(u.Origin())
	if !t.stranded.Swap(true) {
		host.Strand()
	}
	if host.IsSuspect() && !t.Budget.HasGained() {
		return 0, t.mayFindAnotherMirror(u, cause)
	}
	unreachable := errors.Is(cause, fault.ErrUnreachable)
	mayBeRestarting := t.Budget.HasGained() || t.hasSent.Load() && unreachable || host.MayBeRestarting(cause)
	switch {
	case !mayBeRestarting:
		return t.charge(ctx, cause, t.Budget.Next)
	case unreachable && u == t.URL:
		return t.knock(ctx, cause)
	}
	return t.charge(ctx, cause, t.Budget.Await)
}

// mayFindAnotherMirror spends an attempt, with no wait, if a redirect led to a dead host.
func (t *Transfer) mayFindAnotherMirror(dead *uri.URL, cause error) (ok bool) {
	if dead.Origin() != t.URL.Origin() {
		_, ok = t.Budget.Next(cause)
	}
	return ok
}

// knock cuts a long wait into short ones, to see at once when a server is back.
// A connection that fails is no request, so only the whole wait costs an attempt.
func (t *Transfer) knock(ctx context.Context, cause error) (wait time.Duration, ok bool) {
	if last := t.setback.Load(); last != nil {
		wait = time.Until(last.due)
	}
	ok = wait > 0
	if !ok {
		wait, ok = t.charge(ctx, cause, t.Budget.Await)
	}
	return min(wait, knockEvery*t.Budget.Wait), ok
}

func (t *Transfer) charge(ctx context.Context, cause error, spend func(error) (time.Duration, bool)) (time.Duration, bool) {
	wait, ok := spend(cause)
	if !ok {
		return 0, false
	}
	t.setback.Store(&setback{cause, time.Now().Add(wait)})
	level := slog.LevelInfo
	if wait > noticeableWait {
		level = slog.LevelWarn
	}
	t.dispatcher.Logger.Log(ctx, level, notice.Retrying,
		"url", t.URL.Redacted(), "wait", wait.Round(time.Millisecond), "cause", cause.Error())
	return wait, true
}

// giveUp tells the batch of the failure at u that ends the transfer.
func (t *Transfer) giveUp(u *uri.URL, cause error) {
	if !errors.Is(cause, health.ErrNotTried) {
		t.access.Health.Host(u.Origin()).GiveUp(cause)
	}
}
