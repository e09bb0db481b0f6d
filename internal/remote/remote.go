// Package remote joins a client and one call's options into a [Handle], through which
// the layers above reach any URL. It is the one place that passes options to dispatch and stream.
package remote

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/disk/journal"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// Client is what all the calls of a public client share.
type Client struct {
	Dispatcher *dispatch.Dispatcher
	// Resolve parses a URL, which may be relative to base unless that is nil.
	Resolve func(base *uri.URL, url string) (*uri.URL, error)
	Logger  *slog.Logger
	Charset uri.Charset
	// Connections is the default limit for each host.
	Connections int
	// LockTimeout is how long to wait for another process that writes the same file and shows no progress.
	LockTimeout time.Duration
	// MaxSize and CookiesPerCall are the policy's.
	MaxSize        int64
	CookiesPerCall bool
	// Rate and Cache may be nil.
	Rate   *rate.Limiter
	Cache  *cache.Cache
	Blocks stream.Blocks
	// UploadsDir, if not nil, returns the folder for the records of unfinished uploads, or "" if there is none.
	UploadsDir func() string
}

// Parse parses an absolute URL.
func (c *Client) Parse(url string) (*uri.URL, error) { return c.Resolve(nil, url) }

// Handle is a client with one call's options. It is a small value: copy it to change a field.
type Handle struct {
	*Client
	Options *options.Options
	// Home is the URL that the caller named. The call's login and headers go only to its origin.
	Home *uri.URL
	// Index is the position of the job in its batch, for reports.
	Index int
	// MarkLinks is as in [schemes.Request].
	MarkLinks bool
	// SkipsCache keeps downloads from reading or filling the client's cache.
	SkipsCache bool

	// uploads has the records of unfinished uploads, as this call sees them. It is nil if the call only reads.
	uploads *journal.Folder
	jar     http.CookieJar
	known   *version.Known
	pins    *pins.Map
}

// NewHandle returns the handle of one call. Its Home is yet to be set.
func (c *Client) NewHandle(o *options.Options) Handle {
	h := Handle{Client: c, Options: o, jar: o.Jar, pins: o.Pins}
	if h.pins == nil {
		h.pins = new(pins.Map)
	}
	if !o.Op.IsReadOnly() {
		h.uploads = journal.Open(c.UploadsDir)
	}
	// How an authorizer or a tenant will log in is not known, so its call shares no cookies with another.
	sharesNoCookies := len(o.Login.Authorizers) > 0 || len(o.Tenants) > 0 || c.CookiesPerCall
	if h.jar == nil && sharesNoCookies {
		h.jar = c.Dispatcher.Jars.Apart()
	}
	if o.IfChanged != nil {
		h.known = version.Know(*o.IfChanged)
	}
	return h
}

// At returns the handle with that Home.
func (h Handle) At(home *uri.URL) Handle {
	h.Home = home
	return h
}

// ForTarget returns the handle for the target of a copy, at home. See [options.Options.ForTarget].
func (h Handle) ForTarget(home *uri.URL) Handle {
	h.Options, h.Home, h.known, h.pins = h.Options.ForTarget(), home, nil, nil
	return h
}

// Changed returns the handle with a copy of its options, to which change has been applied.
func (h Handle) Changed(change func(*options.Options)) Handle {
	h.Options = new(*h.Options)
	change(h.Options)
	return h
}

// Source returns the source at u, for reading it as use says. It does no I/O.
func (h Handle) Source(u *uri.URL, use stream.Use) *stream.Source { return h.caller().Source(u, use) }

// Transfer returns the source at u, for any request but a read of its bytes: Stat, List, Upload, Remove and so on.
func (h Handle) Transfer(u *uri.URL) *stream.Source { return h.Source(u, stream.Use{}) }

func (h Handle) caller() stream.Caller {
	o := h.Options
	return stream.Caller{
		Dispatcher: h.Dispatcher,
		Access: dispatch.Access{
			Home: h.Home, Credential: o.Login.Credential, Header: o.Login.Header, Authorizers: o.Login.Authorizers,
			Tenants: o.Tenants, PublicHeader: o.PublicHeader, Jar: h.jar, Known: h.known, Replied: o.Replies, Index: h.Index,
			Health: o.Health, Pins: h.pins, Queues: o.Queue, Decode: o.Decode, Ranged: o.WholeRange, MarkLinks: h.MarkLinks, Moves: o.Move,
		},
		MaxSize: o.MaxSize, PolicyMaxSize: h.MaxSize,
		Rate: h.Rate, Blocks: &h.Blocks, AlwaysRevalidate: o.Revalidate,
	}
}

// Server returns the name by which the scheduler and the connection limits know u's server.
func (h Handle) Server(u *uri.URL) string { return h.Dispatcher.Server(u, h.Options.Tenants) }

// CheckServed is [dispatch.Tenants.CheckServed] for a call that opens the URLs.
func (h Handle) CheckServed(urls ...*uri.URL) error {
	if h.Options.Op == options.OpVerify {
		return nil
	}
	return h.Options.Tenants.CheckServed(urls...)
}

// Uploads returns the records of unfinished uploads to u. A tenant's are kept only in memory: a stored one is found
// by its URL, which means another server to another tenant, and its token would let that server write here.
func (h Handle) Uploads(u *uri.URL) *journal.Folder {
	if h.Options.Tenants.For(u) != nil {
		return journal.Open(nil)
	}
	return h.uploads
}

// Selection returns the call's choice of files, ready for a walk.
func (h Handle) Selection() walk.Selection {
	selection := h.Options.Selection
	selection.Parallel = h.Connections
	// A link on an index page proves to be a folder only when it is fetched, and only its own shard would do that.
	selection.Thorough = h.Options.Shards > 1
	return selection
}

// Progress returns the function that reports the progress of one file, or nil if the call wants no reports.
// The totals are those of a call about that file alone. In a call on many, run.Counter replaces them.
func (h Handle) Progress(u *uri.URL, path string) func(done, size int64) {
	report := h.Options.Progress
	if report == nil {
		return nil
	}
	url := u.Redacted()
	return func(done, size int64) {
		p := options.Progress{Index: h.Index, URL: url, Path: path, Done: done, Size: size, Files: 1, BytesDone: done, Bytes: size}
		if size >= 0 && done >= size {
			p.FilesDone, p.Bytes = 1, done
		}
		report(p)
	}
}

// Warn logs a warning about u.
func (h Handle) Warn(ctx context.Context, message string, u *uri.URL) {
	h.Logger.WarnContext(ctx, message, "url", u.Redacted())
}

// IsNotModified reports that err is the answer that the option IfChanged asks for, and so no failure.
func (h Handle) IsNotModified(err error) bool {
	return h.Options.IfChanged != nil && errors.Is(err, fault.ErrNotModified)
}
