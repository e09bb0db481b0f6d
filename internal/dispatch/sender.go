package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// probeTimeout bounds the wait for an answer that a transfer can do without.
	probeTimeout = 5 * time.Second
	// maxReplyBody bounds the text of a refusal that the caller is shown.
	maxReplyBody = 64 << 10
)

// hop is one operation at one URL. A redirect leads to another hop.
type hop struct {
	location
	opts RequestOptions
	op   operation
}

// sender makes the hops of a transfer. It neither follows redirects nor waits to retry.
type sender struct {
	*scope
	transfer *Transfer
	logins   *loginFinder
	retrier  *retrier
	// sent is nil unless the dispatcher notes identities.
	sent *identityRecorder
}

// send makes a hop, and also returns the login that it last sent. If the origin has an
// authorizer and the server refuses its fields, send asks it for new ones and tries once more.
func (s *sender) send(ctx context.Context, h hop) (*Exchange, login, error) {
	base := s.logins.find(h.url)
	authorizer, ok := s.access.authorizer(h.url)
	if !ok {
		ex, err := s.sendWithFallback(ctx, h, base)
		return ex, base, err
	}
	var refused error
	for {
		// No connection slot is held yet, so the authorizer may itself call the host.
		l, err := authorizer.addTo(ctx, h.url, base, refused)
		if err != nil {
			return nil, l, &authorizerError{err}
		}
		s.logins.lastAuthorized.Store(new(l.authorized))
		ex, err := s.sendWithFallback(ctx, h, l)
		if refused != nil {
			return ex, l, err
		}
		if final, ok := errors.AsType[*finalError](err); ok && isUnauthorized(final.err) {
			_, _ = authorizer.addTo(ctx, h.url, base, final.err) // it is too late for this upload, but not for the next
		}
		if !isUnauthorized(err) {
			return ex, l, err
		}
		refused = err
	}
}

// sendWithFallback makes an exchange, and a second with l's fallback credential if the server refuses the first.
func (s *sender) sendWithFallback(ctx context.Context, h hop, l login) (*Exchange, error) {
	ex, err := s.sendIfAllowed(ctx, h, l)
	if !l.hasUnusedFallback() || !errors.Is(err, fs.ErrPermission) {
		return ex, err
	}
	if l.awaitsChallenge(s.traitsAt(h.url)) && !isUnauthorized(err) {
		return ex, err
	}
	l.credential = l.fallback
	ex, err = s.sendIfAllowed(ctx, h, l)
	if err == nil {
		s.dispatcher.needsLogin.Set(h.url.Origin(), true)
	}
	return ex, err
}

// sendIfAllowed makes an exchange, unless the policy or the batch forbids it.
func (s *sender) sendIfAllowed(ctx context.Context, h hop, l login) (*Exchange, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	handler, err := s.handlerToCall(h.url, l.credential)
	if err != nil {
		return nil, err
	}
	if s.access.Health == nil {
		return s.exchange(ctx, handler, h, l)
	}
	return s.sendInBatch(ctx, handler, h, l)
}

// sendInBatch makes an exchange, unless the batch has found the host dead or the login wrong. It reports the result to the batch.
func (s *sender) sendInBatch(ctx context.Context, handler schemes.Handler, h hop, l login) (ex *Exchange, err error) {
	for _, account := range s.logins.accounts(h.url, l) {
		done, refusal := s.access.Health.Login(account).Try(ctx)
		if refusal != nil {
			return nil, refusal
		}
		defer func() { done(err) }()
	}
	host := s.access.Health.Host(s.server(h.url))
	if err := host.Check(); err != nil && !s.retrier.budget.HasGained() {
		return nil, err
	}
	ex, err = s.exchange(ctx, handler, h, l)
	host.NoteResult(err)
	return ex, err
}

// exchange takes a connection slot, and calls the handler under the stall timer.
func (s *sender) exchange(ctx context.Context, handler schemes.Handler, h hop, l login) (*Exchange, error) {
	admission := h.opts.Admission
	if admission == hostlimit.Paced && s.access.Queues {
		admission = hostlimit.Queue
	}
	if admission == hostlimit.Queue && holdsSlots(ctx) {
		admission = hostlimit.Paced
	}
	ex := &Exchange{location: h.location, transfer: s.transfer, login: l}
	err := s.dispatcher.Hosts.AcquireInto(ctx, &ex.slot, s.server(h.url), admission, h.opts.Exclusive)
	if err != nil {
		return nil, err
	}
	timeout := s.dispatcher.Stall
	if h.opts.once {
		timeout = min(timeout, probeTimeout)
	}
	ex.tenant, _ = s.tenantHandler(h.url) // it has been made, as handler
	ex.ctx, ex.stall.timeout = ctx, timeout
	if ex.isLocal = traitsOf(h.url.Scheme(), handler).Local; !ex.isLocal {
		ex.watch()
	}
	err = ex.call(h.op, handler, s.newRequest(ex, h.opts))
	ex.StopStallTimer()
	if err != nil {
		if fault.IsBusy(err) {
			ex.slot.NoteBusy()
		}
		err = ex.Explain(err)
		ex.Close()
		return nil, err
	}
	return ex, nil
}

func (s *sender) newRequest(ex *Exchange, opts RequestOptions) *schemes.Request {
	l := &ex.login
	req := &ex.request
	*req = schemes.Request{
		URL:        ex.url.WithoutUser().WithoutFragment(),
		Credential: l.credential, AwaitChallenge: l.awaitsChallenge(s.traitsAt(ex.url)), Header: l.header, Jar: s.logins.jar,
		Offset: opts.Offset, Length: opts.Length, Last: opts.Last, Version: opts.Version,
		Joining: opts.Joining, Exclusive: ex.slot.Exclusive, Paced: s.access.Paced, MarkLinks: s.access.MarkLinks,
		Alive:   ex.aliveFunc(),
		Retry:   s.retryFunc(ex, opts.mayRetry()),
		Pin:     s.access.Pins.Pin,
		Replied: s.repliedFunc(ex),
	}
	if s.sent != nil {
		s.sent.record(req, ex)
	}
	return req
}

// retryFunc returns the [schemes.Request.Retry] of an exchange. That lets the handler try
// again by itself, except where the retry must go through the whole of this package.
func (s *sender) retryFunc(ex *Exchange, mayRetry bool) func(error) (time.Duration, bool) {
	return func(err error) (time.Duration, bool) {
		// After a redirect, the original URL may know a better mirror. It may also be a
		// one-time link, so a mirror that can be reached gets a second chance first.
		leavesMirror := ex.url != s.URL && (ex.handlerRetried.Swap(true) || errors.Is(err, fault.ErrUnreachable))
		// A busy server's slot must be released before the wait, and an authorizer asked after it.
		needsNewExchange := fault.IsBusy(err) || ex.login.authorized != nil
		if !mayRetry || leavesMirror || needsNewExchange {
			return 0, false
		}
		return s.retrier.nextHandlerRetry(ex, err)
	}
}

// repliedFunc returns the [schemes.Request.Replied] of an exchange, which hides secrets, or nil if the caller wants no replies.
func (s *sender) repliedFunc(ex *Exchange) func(schemes.Reply) {
	if s.access.Replied == nil {
		return nil
	}
	return func(reply schemes.Reply) {
		reply.Index = s.access.Index
		reply.URL = cmp.Or(reply.URL, ex.url).WithoutUser().WithoutFragment()
		reply.Header = reply.Header.Clone()
		if len(reply.Body) > 0 {
			text := coding.Text(reply.Body, reply.Header, maxReplyBody) // a secret cannot be masked while it is compressed
			reply.Body = []byte(ex.secrets().Mask(text))
		}
		s.access.Replied(reply)
	}
}

type slotsKey struct{}

// holdsSlots reports a context from AcquireSlots. Its work must not wait for another slot, since it could be waiting for itself.
func holdsSlots(ctx context.Context) bool { return ctx.Value(slotsKey{}) != nil }

// AcquireSlots waits for a connection slot at the host of each URL. Work under the context that it
// returns, an authorizer's calls included, then goes ahead without waiting. The slots are
// taken in sorted order, so that two callers cannot deadlock.
func (d *Dispatcher) AcquireSlots(ctx context.Context, tenants Tenants, urls ...*uri.URL) (held context.Context, release func(), err error) {
	origins := map[string]bool{}
	for _, u := range urls {
		if u.Host() != "" {
			origins[d.Server(u, tenants)] = true
		}
	}
	var slots []*hostlimit.Slot
	release = func() {
		for _, slot := range slots {
			slot.Release()
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(origins)) {
		slot, err := d.Hosts.Acquire(ctx, origin, hostlimit.Queue, false)
		if err != nil {
			release()
			return nil, nil, err
		}
		slots = append(slots, slot)
	}
	return context.WithValue(ctx, slotsKey{}, true), release, nil
}
