package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/uri"
)

const (
	// maxFreeRetries is how often a handler may return [fault.ErrAskAgain] at no cost to the
	// budget. It is enough to learn a proxy's login, a server's, and which uploads that accepts.
	maxFreeRetries = 6
	// A wait longer than noticeableWait is logged as a warning.
	noticeableWait = 10 * time.Second
	// probeInterval is the time between tries to connect, as a multiple of the first retry wait.
	probeInterval = 4
)

// retrier decides whether and when a transfer's failed request is repeated. It goes by the
// transfer's budget and, in a batch, by what all the transfers have seen of the host's health.
type retrier struct {
	*scope
	budget *retry.Budget

	// pending is the failure that is being retried, if any.
	pending atomic.Pointer[pendingRetry]
	// sawOutage says that a request has found its server down, and hasSent that a byte has been uploaded.
	sawOutage, hasSent atomic.Bool
}

// pendingRetry is a failure, and when the attempt after it is due.
type pendingRetry struct {
	cause error
	due   time.Time
}

// run calls attempt until that succeeds or may not be repeated. attempt also returns the URL at which its redirects ended, whose
// host is blamed for a failure. A request that only lacked a login or the like is repeated even without mayRetry, since the server did nothing.
func (r *retrier) run(ctx context.Context, mayRetry bool, attempt func() (*Exchange, *location, error)) (*Exchange, error) {
	for freeRetries := 0; ; {
		ex, reached, err := attempt()
		switch {
		case err == nil:
			r.pending.Store(nil)
			return ex, nil
		case errors.Is(err, fault.ErrAskAgain) && freeRetries < maxFreeRetries:
			freeRetries++
			continue
		case !mayRetry, fault.Has[*authorizerError](err):
			return nil, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		wait, ok := r.nextRetry(ctx, reached.url, err)
		if !ok {
			if !errors.Is(err, health.ErrNotTried) {
				r.access.Health.Host(r.server(reached.url)).NoteFinalFailure(err)
			}
			return nil, err
		}
		if err := pause.For(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// nextRetry records the failure of a request for u, and returns whether and when to try again.
func (r *retrier) nextRetry(ctx context.Context, u *uri.URL, cause error) (wait time.Duration, ok bool) {
	if errors.Is(cause, health.ErrNotTried) {
		return 0, r.mayFindAnotherMirror(u, cause)
	}
	if !health.IsOutage(cause) {
		return r.charge(ctx, cause, r.budget.Next)
	}
	host := r.access.Health.Host(r.server(u))
	if !r.sawOutage.Swap(true) {
		host.NoteOutage()
	}
	if host.IsSuspect() && !r.budget.HasGained() {
		return 0, r.mayFindAnotherMirror(u, cause)
	}
	unreachable := errors.Is(cause, fault.ErrUnreachable)
	hasWorked := r.budget.HasGained() || r.hasSent.Load() && unreachable
	switch {
	case !hasWorked && !host.MayBeRestarting(cause):
		return r.charge(ctx, cause, r.budget.Next)
	case unreachable && u == r.URL:
		return r.nextProbe(ctx, cause)
	}
	return r.charge(ctx, cause, r.budget.NextSlowly)
}

// nextHandlerRetry is nextRetry for a failure that a handler will retry by itself. It extends the stall timer by the wait.
func (r *retrier) nextHandlerRetry(ex *Exchange, cause error) (wait time.Duration, ok bool) {
	wait, ok = r.nextRetry(ex.ctx, ex.url, ex.secrets().Hide(cause))
	ex.stall.start(wait)
	return wait, ok
}

// mayFindAnotherMirror allows another attempt, with no wait, if it was a redirect that led to the dead host.
func (r *retrier) mayFindAnotherMirror(dead *uri.URL, cause error) (ok bool) {
	if dead.Origin() != r.URL.Origin() {
		_, ok = r.budget.Next(cause)
	}
	return ok
}

// nextProbe splits a long wait for an unreachable server into short ones, to notice soon when it is
// back. A connection that fails puts no load on the server, so only the whole wait costs an attempt.
func (r *retrier) nextProbe(ctx context.Context, cause error) (wait time.Duration, ok bool) {
	if pending := r.pending.Load(); pending != nil {
		wait = time.Until(pending.due)
	}
	ok = wait > 0
	if !ok {
		wait, ok = r.charge(ctx, cause, r.budget.NextSlowly)
	}
	return min(wait, probeInterval*r.budget.Wait), ok
}

// charge spends an attempt by calling spend, a method of the budget, and logs the retry.
func (r *retrier) charge(ctx context.Context, cause error, spend func(error) (time.Duration, bool)) (wait time.Duration, ok bool) {
	wait, ok = spend(cause)
	if !ok {
		return 0, false
	}
	r.pending.Store(&pendingRetry{cause, time.Now().Add(wait)})
	level := slog.LevelInfo
	if wait > noticeableWait {
		level = slog.LevelWarn
	}
	r.dispatcher.Logger.Log(ctx, level, notice.Retrying,
		"url", r.URL.Redacted(), "wait", wait.Round(time.Millisecond), "cause", cause.Error())
	return wait, true
}
