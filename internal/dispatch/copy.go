package dispatch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var errCopyRedirected = fault.New(errors.ErrUnsupported, "the server redirects the copy")

// CanCopyFrom reports that the transfer's handler is a [schemes.Copier], and that source's URL
// means the same file to it, with the transfer's login, as it does to source. It does no I/O.
func (t *Transfer) CanCopyFrom(source *Transfer) bool {
	if source.URL.Scheme() != t.URL.Scheme() || namesFolder(t.URL) || namesFolder(source.URL) {
		return false
	}
	if _, err := handlerAs[schemes.Copier](t, "copied"); err != nil {
		return false
	}
	return t.sharesHandler(source) && t.sharesLogin(source)
}

// sharesHandler reports one tenant or none, and one origin or two buckets of which neither has a handler of its own, and so perhaps another provider.
func (t *Transfer) sharesHandler(other *Transfer) bool {
	tenant := t.access.Tenants.For(t.URL)
	if tenant != other.access.Tenants.For(other.URL) {
		return false
	}
	usesUsual := func(t *Transfer) bool {
		_, hasAuthorizer := t.access.authorizer(t.URL)
		return (tenant != nil || t.dispatcher.Origins[t.URL.Origin()].Handler == nil) && !hasAuthorizer
	}
	return t.URL.Origin() == other.URL.Origin() || t.Traits().NoFolders && usesUsual(t) && usesUsual(other)
}

// SharesStore reports that both transfers are of objects in one store. It does no I/O.
func (t *Transfer) SharesStore(other *Transfer) bool {
	return other.URL.Scheme() == t.URL.Scheme() && t.Traits().NoFolders && t.sharesHandler(other)
}

// sharesLogin reports that both transfers log in alike. A server may have other files at a path for each user.
func (t *Transfer) sharesLogin(other *Transfer) bool {
	a, b := t.logins.find(t.URL), other.logins.find(other.URL)
	sameFields := maps.EqualFunc(t.loginFields(a.header), t.loginFields(b.header), slices.Equal)
	return sameFields && a.credential == b.credential && a.fallback == b.fallback
}

// loginFields returns the fields that may choose an account. A store's other fields describe the new object.
func (t *Transfer) loginFields(header http.Header) http.Header {
	fields, isStore := maps.Clone(header), t.Traits().NoFolders
	maps.DeleteFunc(fields, func(name string, _ []string) bool {
		choosesAccount := name == "Authorization" || name == "Host"
		return !choosesAccount && (isStore || secret.IsPublicField(name))
	})
	return fields
}

// ServerCopy is a copy that a server is asked to make. Its fields are as in [schemes.CopyRequest].
type ServerCopy struct {
	From           *uri.URL
	Source         schemes.Info
	ModTime        time.Time
	IfAbsent       bool
	IfUnchanged    *schemes.Info
	Progress       func(done int64)
	WillBeCompared bool
	// Journal may be nil.
	Journal *Journal
	// HasSourceBytes reports that a description proves a file to have the source's bytes.
	HasSourceBytes func(schemes.Info) bool
}

// IsConditional reports that the copy may not replace just any file.
func (c ServerCopy) IsConditional() bool { return c.IfAbsent || c.IfUnchanged != nil }

// CheckCopy asks whether the server may be able to copy from that URL, and makes no request for it.
func (t *Transfer) CheckCopy(ctx context.Context, from *uri.URL) error {
	c := &copying{transfer: t, copy: ServerCopy{From: from, Progress: func(int64) {}}, checkOnly: true}
	return t.do(ctx, RequestOptions{once: true}, c.attempt)
}

// Copy has the server copy a file to the transfer's URL, and describes the result as a [schemes.Copier] does. A
// condition on the target fails with [fault.ErrTaken] or [fault.ErrReplaced], and that on the source with another [schemes.ErrChanged].
func (t *Transfer) Copy(ctx context.Context, wanted ServerCopy) (schemes.Info, error) {
	c := &copying{transfer: t, copy: wanted, parts: upload{transfer: t}}
	err := t.do(ctx, RequestOptions{Admission: hostlimit.Paced}, c.attempt)
	wanted.Journal.end(err)
	if wanted.IfAbsent && errors.Is(err, fs.ErrExist) {
		err = fault.Mark(fault.ErrTaken, err)
	}
	if wanted.IsConditional() && fault.IsAny(err, fault.ErrTaken, schemes.ErrChanged) {
		return c.explainCondition(ctx, err)
	}
	return c.stored, err
}

// copying is the state of one call of Copy, across its attempts.
type copying struct {
	transfer  *Transfer
	copy      ServerCopy
	checkOnly bool
	// parts charges the retries of single parts, as for an upload.
	parts upload
	// mayHaveApplied says that a request which failed may have stored the copy.
	mayHaveApplied atomic.Bool
	stored         schemes.Info
}

// attempt is the [operation] that asks for the copy once.
func (c *copying) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
	copier, ok := handler.(schemes.Copier)
	if !ok || ex.url != c.transfer.URL {
		return errCopyRedirected
	}
	request := &schemes.CopyRequest{
		UploadRequest: schemes.UploadRequest{Request: *req, Size: c.copy.Source.Size, ModTime: c.copy.ModTime, IfAbsent: c.copy.IfAbsent, Source: c.copy.Source},
		From:          c.copy.From.WithoutUser().WithoutFragment(), CheckOnly: c.checkOnly, Progress: c.copy.Progress,
	}
	request.IsMove, request.WillBeCompared = c.transfer.access.Moves, c.copy.WillBeCompared
	request.IfUnchanged, request.Journal = c.copy.IfUnchanged, c.copy.Journal.beginAfresh(ctx, handler, req)
	request.WithinStore = c.transfer.Traits().NoFolders
	if !c.checkOnly {
		retry := c.parts.partRetries(ex)
		request.Retry = func(err error) (time.Duration, bool) {
			c.noteFailure(err)
			return retry(err)
		}
	}
	ex.stall.lengthen(pause.CopyTime(c.copy.Source.Size))
	c.stored, err = copier.Copy(ctx, request)
	c.noteFailure(err)
	switch {
	case fault.Has[*schemes.RedirectError](err):
		return errCopyRedirected
	case err != nil:
		return err
	}
	return checkInfo(req.URL, c.stored)
}

func (c *copying) noteFailure(err error) {
	if fault.IsTransient(err) && !fault.IsBusy(err) {
		c.mayHaveApplied.Store(true)
	}
}

// explainCondition looks at the target, since a server need not say which condition has failed.
// After a lost reply, the file that is in the way may be the copy itself.
func (c *copying) explainCondition(ctx context.Context, refusal error) (schemes.Info, error) {
	now, err := c.transfer.Fork().StatUnopened(ctx)
	if err != nil {
		return schemes.Info{}, refusal
	}
	err = version.CheckCondition(c.copy.IfAbsent, c.copy.IfUnchanged, now)
	switch {
	case err == nil:
		return schemes.Info{}, refusal
	case c.mayHaveApplied.Load() && c.copy.HasSourceBytes(now):
		return now, nil
	}
	return schemes.Info{}, err
}

// lengthen adds extra to the timeout for good, and starts the timer again.
func (s *stallTimer) lengthen(extra time.Duration) {
	s.mu.Lock()
	s.timeout += extra
	s.mu.Unlock()
	s.start(0)
}
