// Package dispatch takes a request to its handler. On each hop it applies the
// policy, finds the credentials and takes a share of the host's connections;
// then it follows a redirect or retries.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// Waits longer than this are announced as warnings.
	noticeableWait = 10 * time.Second
	// probePatience bounds the wait for an answer that a transfer can do without.
	probePatience = 5 * time.Second
)

// Dispatcher holds what a client's transfers share.
type Dispatcher struct {
	Handlers map[string]schemes.Handler
	// Allowed lists the schemes that the policy allows; nil allows all.
	Allowed        []string
	AllowDowngrade bool
	Credentials    func(*uri.URL) (schemes.Credential, bool)
	// Jars may be nil, if no handler uses cookies.
	Jars   *jars.Shelf
	Hosts  *hostlimit.Table
	Retry  retry.Policy
	Stall  time.Duration
	Logger *slog.Logger

	// demanding holds the servers that refused a visitor, and took the fallback login.
	demanding originSet
}

// Access is what a caller brings to a transfer.
type Access struct {
	// Home is the URL that the caller named. Its login, Credential and Header
	// go to its origin alone.
	Home       *uri.URL
	Credential schemes.Credential
	Header     http.Header

	// Voucher may be nil.
	Voucher Voucher
	// Decode asks for a compressed body, and decodes it.
	Decode bool
	// Paced says that the caller decides when, and whether, a body is read.
	Paced bool
	// Screen, if set, may refuse each response. With ScreenAdvises a checksum has
	// the last word, and the refusal only explains a mismatch.
	Screen        Screen
	ScreenAdvises bool
}

// Transfer is all the exchanges about one resource. They share a retry budget.
type Transfer struct {
	URL    *uri.URL
	Budget retry.Budget

	dispatcher *Dispatcher
	access     *Access
	jar        http.CookieJar
	// resolved is where the redirects last led, to save following them again.
	resolved atomic.Pointer[uri.URL]
	// setback is the failure that is being retried, if any.
	setback atomic.Pointer[error]
	// objection is the advice of the screen, if any.
	objection atomic.Pointer[error]
}

// Ask says which bytes an exchange wants, and how urgently.
type Ask struct {
	Offset, Length int64
	Version        string
	Exclusive      bool
	// Admission also decides on retries: a spare exchange makes none.
	Admission hostlimit.Admission
	// once makes one attempt, and charges it to no budget.
	once bool
}

func (a Ask) retries() bool { return !a.once && a.Admission != hostlimit.Spare }

// Transfer starts a transfer of u. It does no I/O.
func (d *Dispatcher) Transfer(u *uri.URL, access *Access) *Transfer {
	t := &Transfer{URL: u, Budget: retry.Budget{Policy: d.Retry}, dispatcher: d, access: access}
	if d.Jars != nil {
		t.jar = d.Jars.For(access.Home, cmp.Or(access.Credential, userinfo(access.Home)), access.Header)
	}
	return t
}

// Fork returns another transfer of the same resource, with a budget of its own.
func (t *Transfer) Fork() *Transfer {
	fork := t.dispatcher.Transfer(t.URL, t.access)
	fork.resolved.Store(t.resolved.Load())
	return fork
}

// operation is one call on a handler.
type operation func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error

func (op operation) guarded(handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
	defer survive(ex.url, &err)
	return checkError(ex.url, op(ex.ctx, handler, req, ex))
}

// run repeats op until it succeeds or the budget is spent.
func (t *Transfer) run(ctx context.Context, ask Ask, op operation) (*Exchange, error) {
	for {
		ex, err := t.attempt(ctx, ask, op)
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

func (t *Transfer) attempt(ctx context.Context, ask Ask, op operation) (*Exchange, error) {
	if shortcut := t.resolved.Load(); shortcut != nil {
		ex, err := t.follow(ctx, shortcut, ask, op)
		if err == nil || ctx.Err() != nil || errors.Is(err, hostlimit.ErrFull) || errors.Is(err, errors.ErrUnsupported) && ask.once {
			return ex, err
		}
		// The target may have expired. The original URL gives a new one.
		t.resolved.CompareAndSwap(shortcut, nil)
		if fault.IsTransient(err) {
			return nil, err
		}
	}
	return t.follow(ctx, t.URL, ask, op)
}

// hop makes one exchange with one server.
func (t *Transfer) hop(ctx context.Context, u *uri.URL, l login, ask Ask, op operation) (*Exchange, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d := t.dispatcher
	handler, err := d.Handler(u)
	if err != nil {
		return nil, err
	}
	slot, err := d.Hosts.Acquire(ctx, u.Origin(), ask.Admission, ask.Exclusive)
	if err != nil {
		return nil, err
	}
	patience := d.Stall
	if ask.once {
		patience = min(patience, probePatience)
	}
	ex := newExchange(ctx, u, slot, patience)
	ex.secrets = func() secret.Set { return t.secrets(u, l) }
	req := &schemes.Request{
		URL:        u.WithoutUser().WithoutFragment(),
		Credential: l.credential, Header: l.header, Jar: t.jar,
		Offset: ask.Offset, Length: ask.Length, Version: ask.Version, Exclusive: slot.Exclusive,
		Paced: t.access.Paced,
		Alive: ex.Watch,
		Retry: func(err error) (time.Duration, bool) {
			// A busy server's slot must be given up before the wait.
			if !ask.retries() || fault.IsBusy(err) {
				return 0, false
			}
			wait, ok := t.charge(ex.secrets().Hide(err))
			ex.stall.Reset(wait + d.Stall)
			return wait, ok
		},
	}
	err = op.guarded(handler, req, ex)
	ex.Unwatch()
	if err != nil {
		if fault.IsBusy(err) {
			slot.Refused()
		}
		err = ex.Explain(err)
		ex.Close()
		return nil, err
	}
	return ex, nil
}
