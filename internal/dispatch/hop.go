package dispatch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// probePatience bounds the wait for an answer that a transfer can do without.
const probePatience = 5 * time.Second

// operation is one call on a handler.
type operation func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error

func (op operation) guarded(handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
	defer survive(ex.url, &err)
	return checkError(ex.url, op(ex.ctx, handler, req, ex))
}

// hop makes one exchange with one server, unless the batch knows it to be useless.
func (t *Transfer) hop(ctx context.Context, u *uri.URL, l login, opts RequestOptions, op operation) (ex *Exchange, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	handler, err := t.dispatcher.Handler(u)
	if err != nil {
		return nil, err
	}
	if t.dispatcher.IsBlockedOffline(u) {
		return nil, ErrOffline
	}
	if err := t.dispatcher.Origins[u.Origin()].Err; err != nil {
		return nil, err
	}
	if l.credential != (schemes.Credential{}) && t.dispatcher.Traits(u.Scheme()).NoPassword {
		return nil, fault.Invalid("%s URLs take no user or password; set up the store's own credentials", u.Scheme())
	}
	for _, account := range t.accounts(u, l) {
		done, refusal := t.access.Health.Login(account).Try(ctx)
		if refusal != nil {
			return nil, refusal
		}
		defer func() { done(err) }()
	}
	host := t.access.Health.Host(u.Origin())
	if err := host.Check(); err != nil && !t.Budget.HasGained() {
		return nil, err
	}
	ex, err = t.exchange(ctx, handler, u, l, opts, op)
	host.Note(err)
	return ex, err
}

func (t *Transfer) exchange(ctx context.Context, handler schemes.Handler, u *uri.URL, l login, opts RequestOptions, op operation) (*Exchange, error) {
	d := t.dispatcher
	if opts.Admission == hostlimit.Paced && t.access.Queues {
		opts.Admission = hostlimit.Queue
	}
	if opts.Admission == hostlimit.Queue && holdsTurns(ctx) {
		opts.Admission = hostlimit.Paced
	}
	slot, err := d.Hosts.Acquire(ctx, u.Origin(), opts.Admission, opts.Exclusive)
	if err != nil {
		return nil, err
	}
	patience := d.Stall
	if opts.once {
		patience = min(patience, probePatience)
	}
	ex := newExchange(ctx, u, slot, patience)
	ex.referral, ex.hasReserve = opts.referral, l.isInReserve()
	ex.secrets = func() secret.Set { return t.secrets(u, l) }
	err = op.guarded(handler, t.request(ex, l, opts), ex)
	ex.StopStallTimer()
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

func (t *Transfer) request(ex *Exchange, l login, opts RequestOptions) *schemes.Request {
	req := &schemes.Request{
		URL:        ex.url.WithoutUser().WithoutFragment(),
		Credential: l.credential, AwaitChallenge: l.awaitsChallenge(t.dispatcher.Traits(ex.url.Scheme())), Header: l.header, Jar: t.jar,
		Offset: opts.Offset, Length: opts.Length, Version: opts.Version,
		Joining: opts.Joining, Exclusive: ex.slot.Exclusive, Paced: t.access.Paced, MarkLinks: t.access.MarkLinks,
		Alive:   ex.stall.extend,
		Retry:   t.handlerRetries(ex, l, opts),
		Pin:     t.access.Pins.Pin,
		Replied: t.reporter(ex),
	}
	t.watch(req, ex.url, l)
	return req
}

// handlerRetries lets a handler try again by itself, unless the transfer knows better.
func (t *Transfer) handlerRetries(ex *Exchange, l login, opts RequestOptions) func(error) (time.Duration, bool) {
	var retried atomic.Bool
	return func(err error) (time.Duration, bool) {
		// The original URL may know a better mirror. It may also be a link that works
		// only once, so a mirror that can be reached gets a second chance first.
		leavesMirror := ex.url != t.URL && (retried.Swap(true) || errors.Is(err, fault.ErrUnreachable))
		// A busy server's slot must be given up before the wait, and an authorizer asked after it.
		if !opts.retries() || fault.IsBusy(err) || leavesMirror || l.granted != nil {
			return 0, false
		}
		return t.chargeHandler(ex, err)
	}
}

// chargeHandler takes a failure that a handler will retry by itself, and allows for its wait.
func (t *Transfer) chargeHandler(ex *Exchange, cause error) (wait time.Duration, ok bool) {
	wait, ok = t.chargeRequest(ex.ctx, ex.url, ex.secrets().Hide(cause))
	ex.stall.start(wait)
	return wait, ok
}
