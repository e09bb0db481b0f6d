package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// call is a client with one call's options. It converts them for the layers below.
type call struct {
	client   *Client
	settings *settings
	// replaced is as in [htmlpage.Guard], for the source of a copy.
	replaced func() (io.ReadCloser, error)
}

func (c *Client) newCall(op, url string, options []Option) (call, *uri.URL, error) {
	prepared, err := c.prepare(options)
	if err != nil {
		return call{}, nil, &Error{Op: op, Err: err}
	}
	u, err := c.parse(nil, url)
	if err != nil {
		return call{}, nil, &Error{Op: op, Err: err}
	}
	return prepared, u, nil
}

func (c *Client) prepare(options []Option) (call, error) {
	s, err := newSettings(options)
	// What an authorizer will answer is not known, so its call shares no cookies with another.
	sharesNoCookies := len(s.login.authorizers) > 0 || c.config.Policy.CookiesPerCall
	if s.jar == nil && sharesNoCookies {
		s.jar = c.dispatcher.Jars.Apart()
	}
	return call{client: c, settings: s}, cmp.Or(err, c.checkLocal("the folder to save in", s.saving.Dir))
}

// checkLocal refuses a URL where a path is expected.
func (c *Client) checkLocal(role, path string) error { return localpath.Check(role, path, c.schemes) }

// Parse, Site and Capacity make a call a [run.Remote].
func (c call) Parse(url string) (*uri.URL, error) { return c.client.parse(nil, url) }

func (c call) Site(home *uri.URL) walk.Site { return walk.Site{Caller: c.caller(home)} }

func (c call) Capacity(origin string) int { return c.client.dispatcher.Hosts.Capacity(origin) }

func (c call) caller(home *uri.URL) stream.Caller {
	s, client := c.settings, c.client
	var known *version.Known
	if s.last != nil {
		known = version.Know(*s.last)
	}
	return stream.Caller{
		Dispatcher: &client.dispatcher,
		Access: dispatch.Access{
			Home: home, Credential: s.login.credential, Header: s.login.header, Authorizers: s.login.authorizers,
			PublicHeader: s.publicHeader, Jar: s.jar, Known: known, Replied: s.replies,
			Health: s.standing, Pins: s.pins, Queues: s.queues, Decode: s.decode, Ranged: s.wholeRange,
		},
		MaxSize: s.maxSize, PolicyMaxSize: client.config.Policy.MaxSize,
		Rate: client.rate, Blocks: &client.blocks, AlwaysRevalidate: s.revalidates,
	}
}

func (c call) selection() walk.Selection {
	selection := c.settings.selection
	selection.Parallel = c.client.config.Connections
	// Only its own shard would fetch a link, and find it to be a folder.
	selection.Thorough = c.settings.shards > 1
	return selection
}

func (c call) scope() *run.Scope {
	s, config := c.settings, &c.client.config
	scope := &run.Scope{
		Remote: c,
		Dir:    s.saving.Dir, Names: naming.Rules{Charset: config.Charset, KeepPath: s.keepPath},
		ServerName: s.serverName, NamesFirst: s.namesFirst,
		Selection: c.selection(), Shard: s.shard, Shards: s.shards,
		Checks: s.checks, AcceptHTML: s.acceptHTML, Jobs: s.jobs,
		Fallbacks: s.fallbacks, Size: s.size, Locked: s.locked, Visit: s.visit, Download: c.downloadSettings(),
	}
	if s.progress != nil {
		scope.Progress = func(p run.Progress) { s.progress(Progress(p)) }
	}
	return scope
}

func (c call) downloadSettings() download.Settings {
	s, config := c.settings, &c.client.config
	return download.Settings{
		IfExists: download.IfExists(s.saving.IfExists), Sync: s.saving.Sync, Mode: s.saving.Mode, DryRun: s.saving.DryRun,
		Offset: s.offset, End: s.end, Decoded: s.decode,
		Segments: s.segments, MaxSegments: config.Connections,
		Patience: 2 * config.StallTimeout, Logger: config.Logger, Cache: c.client.cache,
	}
}

// expect returns the checksums for a call about the single file at u, or why
// the call cannot be done as its options ask.
func (c call) expect(u *uri.URL) (checksum.Expected, error) {
	if err := c.settings.selection.CheckOne(u); err != nil {
		return checksum.Expected{}, err
	}
	expected, err := c.settings.checks.For(u, checksum.Given)
	if c.settings.locked && expected.IsZero() {
		err = run.ErrUnpinned
	}
	return expected, err
}

func (c call) screen(u *uri.URL) dispatch.ContentCheck {
	if c.settings.acceptHTML {
		return nil
	}
	return (&htmlpage.Guard{Names: []string{dispatch.BaseName(u)}, Replaced: c.replaced}).Check
}

func (c call) progress(u *uri.URL) func(done, size int64) {
	if c.settings.progress == nil {
		return nil
	}
	url := u.Redacted()
	return func(done, size int64) { c.settings.progress(Progress{URL: url, Done: done, Size: size}) }
}

// open reads u, which is home or lies below it.
func (c call) open(ctx context.Context, home, u *uri.URL) (*resource.Reader, error) {
	expected, err := c.expect(u)
	if err != nil {
		return nil, fault.Before("open", u, err)
	}
	s, caller, settings := c.settings, c.caller(home), c.downloadSettings()
	use := stream.Use{Checksums: expected, Screen: c.screen(u), Paced: true}
	job := download.Job{Source: caller.Source(u, use), Expected: expected, Size: s.size, Conditional: s.last != nil}
	for _, text := range s.fallbacks {
		fallback, err := c.Parse(text)
		if err != nil {
			return nil, fault.Before("open", u, fmt.Errorf("a fallback: %w", err))
		}
		job.Fallbacks = append(job.Fallbacks, caller.Source(fallback, use))
	}
	if report := c.progress(u); report != nil {
		job.Progress = func(_ string, done, size int64) { report(done, size) }
	}
	how := download.Reading{Segments: 1, KeepsAny: s.keepInCache}
	if s.segmentsSet {
		how.Segments = settings.Segments
	}
	return download.Open(ctx, job, &settings, how)
}

// isUnchanged reports that err is the answer that [WithIfChanged] asks for.
func (c call) isUnchanged(err error) bool {
	return c.settings.last != nil && errors.Is(err, ErrNotModified)
}
