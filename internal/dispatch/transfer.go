package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// scope is what every part of a transfer needs to know. It never changes.
type scope struct {
	// URL names the transfer's resource.
	URL        *uri.URL
	dispatcher *Dispatcher
	access     *Access
}

// Transfer is all the requests about one resource. It is safe for concurrent use.
type Transfer struct {
	scope
	// Budget counts the attempts of all those requests.
	Budget retry.Budget

	retrier   retrier
	router    router
	sender    sender
	logins    loginFinder
	condition condition
	checker   contentChecker
	// ranges is shared with the transfer's forks.
	ranges *rangeLimit

	// These are what access and, except in a fork, ranges point to.
	ownAccess Access
	ownRanges rangeLimit
}

// Transfer starts a transfer of u, with a copy of access. It does no I/O.
func (d *Dispatcher) Transfer(u *uri.URL, access *Access) *Transfer {
	t := &Transfer{Budget: retry.Budget{Policy: d.Retry}, ownAccess: *access}
	t.scope, t.ranges = scope{u, d, &t.ownAccess}, &t.ownRanges
	t.logins = loginFinder{scope: &t.scope, jar: access.Jar}
	if access.Jar == nil && d.Jars != nil {
		t.logins.jar = d.Jars.For(access.Home, cmp.Or(access.Credential, userinfo(access.Home)), access.Header)
	}
	t.retrier = retrier{scope: &t.scope, budget: &t.Budget}
	t.sender = sender{scope: &t.scope, transfer: t, logins: &t.logins, retrier: &t.retrier}
	if d.NotesIdentities {
		t.sender.sent = new(identityRecorder)
	}
	t.router = router{scope: &t.scope, sender: &t.sender, original: location{url: u}}
	t.condition.scope, t.checker.scope = &t.scope, &t.scope
	t.condition.known.Store(access.Known)
	return t
}

// Fork returns another transfer of the same resource, with a budget of its own.
func (t *Transfer) Fork() *Transfer {
	fork := t.at(t.URL)
	fork.sender.sent, fork.ranges = t.sender.sent, t.ranges
	fork.router.resolved.Store(t.router.resolved.Load())
	fork.condition.known.Store(t.condition.known.Load())
	return fork
}

// at returns a transfer of another URL, with the same access.
func (t *Transfer) at(u *uri.URL) *Transfer { return t.dispatcher.Transfer(u, t.access) }

// RequestOptions says which bytes a request wants, and how it waits and retries.
type RequestOptions struct {
	// These are as in [schemes.Request].
	Offset, Length     int64
	Last               int64
	Version            string
	Joining, Exclusive bool
	// Admission says what to do if the host has no free connection slot.
	Admission hostlimit.Admission

	// once makes a single attempt, which is not charged to the budget.
	once bool
	// start, if it has a URL, is asked first, in place of the transfer's URL.
	start location
}

// mayRetry reports whether a failure is retried. An extra connection only adds speed, so its failure is not.
func (o RequestOptions) mayRetry() bool { return !o.once && o.Admission != hostlimit.Extra }

// operation is one call on a handler. It leaves its result in ex.
type operation func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error

// run does op, with redirects and retries. The caller closes the exchange.
func (t *Transfer) run(ctx context.Context, opts RequestOptions, op operation) (*Exchange, error) {
	return t.retrier.run(ctx, opts.mayRetry(), func() (*Exchange, *location, error) { return t.router.attempt(ctx, opts, op) })
}

// do is run for an operation that has no body to read.
func (t *Transfer) do(ctx context.Context, opts RequestOptions, op operation) error {
	ex, err := t.run(ctx, opts, op)
	if err == nil {
		ex.Close()
	}
	return err
}

// Retry charges the failure of a body to the budget, and waits until the next attempt is due.
// If there is to be none, it returns the error to report.
func (t *Transfer) Retry(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait, ok := t.retrier.charge(ctx, cause, t.Budget.Next)
	if !ok {
		return cause
	}
	return pause.For(ctx, wait)
}

// Restart is Retry for a transfer that starts again from its first byte. charged says that this costs an attempt.
func (t *Transfer) Restart(ctx context.Context, cause error, charged bool) error {
	wait, ok := t.Budget.Restart(charged)
	if !ok {
		return cause
	}
	t.dispatcher.Logger.InfoContext(ctx, "starting again", "url", t.URL.Redacted(), "cause", cause.Error())
	t.router.resolved.Store(nil)
	return pause.For(ctx, wait)
}

// Explain adds the likely cause to an error: to a deadline, the failure that was being
// retried, and to a checksum mismatch, what the content check found.
func (t *Transfer) Explain(err error) error {
	pending, warning := t.retrier.pending.Load(), t.checker.warning.Load()
	timedOutRetrying := pending != nil && errors.Is(err, context.DeadlineExceeded)
	switch {
	case timedOutRetrying && !errors.Is(err, pending.cause):
		return fmt.Errorf("%w while retrying after: %w", err, pending.cause)
	case warning != nil && errors.Is(err, fault.ErrChecksum):
		return fmt.Errorf("%w; %s", err, (*warning).Error())
	}
	return err
}

// Access is the caller's side of a transfer: its logins, its hooks and its options.
type Access struct {
	// Home is the URL that the caller named. Its login, Credential and Header
	// go to its origin alone.
	Home       *uri.URL
	Credential schemes.Credential
	Header     http.Header
	// PublicHeader goes to every server.
	PublicHeader http.Header
	// Authorizers give login fields on demand. If several are for one origin, the last is used.
	Authorizers []Authorizer
	// Tenants replace the client's handlers, and its stored logins, for the URLs that they serve.
	Tenants Tenants
	// Jar, if not nil, replaces the client's cookie jar.
	Jar http.CookieJar

	// Known, if not nil, is the version that the caller has. Reading it fails with ErrNotModified.
	Known *version.Known
	// Replied, if not nil, is called with each reply, with this Index.
	Replied func(schemes.Reply)
	Index   int

	// Health is shared by the transfers of a batch, and otherwise nil.
	Health *health.Tracker
	// Pins is shared by the transfers of a call, or of a batch.
	Pins *pins.Map
	// Checksums will verify the bytes. It may be nil.
	Checksums Checksums
	// Decode asks for a compressed body, and decodes it.
	Decode bool
	// Ranged asks a web server for a range even if that is the whole file.
	Ranged bool
	// Paced says that the caller decides when, and whether, a body is read.
	Paced bool
	// MarkLinks is as in [schemes.Request].
	MarkLinks bool
	// Moves is [schemes.UploadRequest.IsMove].
	Moves bool
	// Queues makes even a Paced request wait for a connection slot.
	Queues bool
	// ContentCheck, if set, may refuse each response. With a checksum the transfer goes on
	// and that decides: the refusal is then only used to explain a mismatch.
	ContentCheck ContentCheck
}

// HasChecksum reports that a checksum will verify the bytes.
func (a *Access) HasChecksum() bool { return a.Checksums != nil && !a.Checksums.IsZero() }

func (a *Access) isHomeOrigin(u *uri.URL) bool { return u == a.Home || u.Origin() == a.Home.Origin() }

// withField returns header with one more field, and does not change it.
func withField(header http.Header, name, value string) http.Header {
	return Overlaid(header, http.Header{name: {value}})
}

// Overlaid returns the fields of both, and changes neither. Those of above win.
func Overlaid(below, above http.Header) http.Header {
	if len(below) == 0 {
		return above
	}
	both := maps.Clone(below)
	maps.Copy(both, above)
	return both
}

// Header returns the fields that the caller and the settings give for the transfer's URL.
func (t *Transfer) Header() http.Header {
	return Overlaid(t.access.PublicHeader, t.logins.configured(t.URL).header)
}

// CheckField returns an error for a header field that a caller may not set.
func CheckField(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name), !httpguts.ValidHeaderFieldValue(value):
		return fault.Invalid("a header's name is one word, and its value one line")
	case strings.EqualFold(name, "Range"), strings.EqualFold(name, "If-Range"):
		return fault.Invalid("ranges have an option of their own, and cannot be set by a header")
	}
	return nil
}

// CheckedHeader applies [CheckField] to fields, and returns a copy with the names in canonical form.
func CheckedHeader(fields http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range fields {
		for _, value := range values {
			if err := CheckField(name, value); err != nil {
				return nil, err
			}
			header.Add(name, value)
		}
	}
	return header, nil
}
