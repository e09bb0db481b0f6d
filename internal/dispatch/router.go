package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// MaxRedirects is the most redirects that one attempt follows.
const MaxRedirects = 20

// router follows a transfer's redirects, and remembers where they led.
type router struct {
	*scope
	sender *sender
	// original is the transfer's own URL.
	original location

	// resolved is where the redirects last led, if that is known. Later requests go straight there.
	resolved atomic.Pointer[location]
	// abandoned is a location that was left after a transient failure, if any.
	abandoned atomic.Pointer[location]
}

// attempt runs op where the redirects last led or, if that no longer works, at the transfer's URL.
// It also returns where the redirects ended.
func (r *router) attempt(ctx context.Context, opts RequestOptions, op operation) (ex *Exchange, reached *location, err error) {
	shortcut := r.resolved.Load()
	if opts.start.url != nil {
		shortcut = new(opts.start)
	}
	if shortcut == nil || shortcut.url == r.URL {
		return r.attemptOriginal(ctx, opts, op)
	}
	ex, reached, err = r.follow(ctx, shortcut, opts, op)
	failedHere := ctx.Err() != nil || errors.Is(err, hostlimit.ErrFull) || fault.Has[*authorizerError](err)
	probeUnsupported := opts.once && errors.Is(err, errors.ErrUnsupported)
	if err == nil || failedHere || probeUnsupported {
		return ex, reached, err
	}
	// The location may have expired, or its server died. The original URL gives a new one.
	if resolved := r.resolved.Load(); resolved != nil && resolved.url == shortcut.url {
		r.resolved.CompareAndSwap(resolved, nil)
	}
	if fault.IsTransient(err) {
		r.abandoned.Store(reached)
		return nil, reached, err
	}
	return r.follow(ctx, &r.original, opts, op)
}

// attemptOriginal runs op at the transfer's URL. If that is now refused, as a one-time
// link would be, it goes back to the location that was abandoned.
func (r *router) attemptOriginal(ctx context.Context, opts RequestOptions, op operation) (ex *Exchange, reached *location, err error) {
	ex, reached, err = r.follow(ctx, &r.original, opts, op)
	refusedForGood := fault.Has[*schemes.StatusError](err) && !fault.IsTransient(err) && !errors.Is(err, fault.ErrAskAgain)
	switch abandoned := r.abandoned.Load(); {
	case err == nil:
		r.abandoned.Store(nil)
	case fault.IsTransient(err) && reached.url != r.URL:
		r.abandoned.Store(reached)
	case refusedForGood && abandoned != nil:
		return r.follow(ctx, abandoned, opts, op)
	}
	return ex, reached, err
}

// follow runs op at a location, and again wherever a redirect leads, if the policy allows that. It also returns where the redirects ended.
func (r *router) follow(ctx context.Context, at *location, opts RequestOptions, op operation) (*Exchange, *location, error) {
	d, logins := r.dispatcher, r.sender.logins
	for range MaxRedirects + 1 {
		u := at.url
		ex, sentLogin, err := r.sender.send(ctx, hop{*at, opts, op})
		redirect, ok := errors.AsType[*schemes.RedirectError](err)
		if !ok {
			return ex, at, err
		}
		next, err := d.redirectTarget(u, redirect.Location)
		if err != nil {
			return nil, at, err
		}
		if err := d.CheckStep(Step{From: u, To: next, Tenants: r.access.Tenants}, r.access.Checksums); err != nil { // a checksum allows leaving TLS
			return nil, at, logins.secrets(u, sentLogin).Hide(err)
		}
		if !next.HasFragment() && u.HasFragment() {
			next = next.WithFragment(u.Fragment())
		}
		if d.Logger.Enabled(ctx, slog.LevelInfo) {
			d.Logger.InfoContext(ctx, "redirected", "to", logins.secrets(u, sentLogin).Mask(next.Redacted()))
		}
		at = &location{next, at.stated.with(u, redirect)}
	}
	return nil, at, fault.New(schemes.ErrTooLarge, "more than %d redirects; the server is probably in a loop", MaxRedirects)
}

// location is a URL to ask, with what the redirects that led to it said about its bytes.
type location struct {
	url    *uri.URL
	stated redirectFacts
}

// redirectFacts is the digest and the version that redirects gave. See [schemes.RedirectError].
type redirectFacts struct {
	digest  string
	version string
	// versionOf is the URL whose redirect gave the version, or nil if none did.
	versionOf *uri.URL
}

// with adds the facts of a redirect that from sent. Those of an earlier redirect win.
func (f redirectFacts) with(from *uri.URL, redirect *schemes.RedirectError) redirectFacts {
	f.digest = cmp.Or(f.digest, redirect.Digest)
	if f.versionOf == nil && redirect.Version != "" {
		f.version, f.versionOf = redirect.Version, from
	}
	return f
}

// completeInfo adds to the handler's Info what the redirects said, and the URL and name.
func (ex *Exchange) completeInfo() {
	info, stated, found := &ex.Info, ex.stated, ex.url
	if len(coding.Applied(info.Header)) > 0 {
		stated = redirectFacts{} // they are about the uncompressed bytes
	}
	// A server may describe a file as empty until it is asked for the bytes.
	if info.Size != 0 || ex.Body != nil {
		info.Digest = cmp.Or(stated.digest, info.Digest)
	}
	if stated.versionOf != nil {
		info.Version, info.Name, info.ModTime = stated.version, "", time.Time{}
		found, ex.Steady = stated.versionOf, true
	}
	setURL(info, found)
}

// setURL records where a resource was found, and fills in what a handler may leave to the client.
func setURL(info *schemes.Info, found *uri.URL) {
	info.URL = found.WithoutUser()
	info.Size = max(info.Size, -1)
	if info.Name == "" && !found.Opaque() {
		info.Name = BaseName(found)
	}
}

// BaseName returns the last segment of u's path that is not empty, decoded.
func BaseName(u *uri.URL) string {
	if u.Opaque() {
		return ""
	}
	path := strings.TrimRight(u.Path(), "/")
	return uri.Unescape(path[strings.LastIndexByte(path, '/')+1:])
}

// LedToFolder reports that a request for u was redirected to u with a slash
// added, which is how a web server says that u is a folder.
func LedToFolder(u *uri.URL, info schemes.Info) bool {
	return uri.Unescape(info.URL.Path()) == uri.Unescape(u.Path())+"/"
}
