package fetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/pin"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// Lock reads each job's file, saves none, and writes their URLs, names and SHA-256s to the lock
// file at path. That is a list for [Client.ReadJobs], in the order of the names, and holds no
// password or signature of a signed URL. A URL whose query may hold a credential is [ErrBlocked]; see [WithKeepQuery].
// Where a handler is a [schemes.Permalinker], as that of hf is, a pin has the URL of the version that was read.
//
// The pins that the file has already are kept. One that contradicts its job's checksums or size is [ErrChecksum],
// and its file is read again only to compare one that the pin lacks.
//
// The results come as from [Client.DownloadAll], each with its Checksum: a new pin is [Saved], a kept one
// [Unchanged], and one that [WithRenewal] changed [Differs]. The file is written after the last, and
// only if all succeeded. Pins that another process has added meanwhile are kept. If jobs is nil, they are those of the lock file.
func (c *Client) Lock(ctx context.Context, path string, jobs iter.Seq[Job], options ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		if err := c.checkLocal("the lock file", path); err != nil {
			yield(Result{Size: -1}.failed(&Error{Op: "lock", Err: err}))
			return
		}
		fail := func(err error) { yield(Result{Path: path, Size: -1}.failed(&Error{Op: "lock", Err: err})) }
		s, optionErr := newSettings(options)
		s.require(!s.checks.Partial && !s.decode, "a lock pins whole files, as they are stored")
		s.require(s.saving.Dir == "" && !s.serverName, "a lock's names are relative, and known without asking")
		lock, err := pin.ReadLock(path)
		if err = cmp.Or(optionErr, s.err, err); err != nil {
			fail(err)
			return
		}
		lock.Renews, lock.PublicParams = s.renews, s.publicParams
		if jobs == nil {
			pins := lock.Stored()
			if len(pins) == 0 {
				fail(fault.New(fs.ErrNotExist, "%s has no pins", path))
				return
			}
			jobs = c.jobsOfPins(pins)
		}
		// The search for missing files must see the same commit of a branch.
		options, isWhole := append([]Option{WithBatch()}, options...), true
		for result := range c.visitAll(ctx, "lock", c.notingFolders(jobs, s.selection, lock), options, lock.Visit) {
			isWhole = isWhole && result.Err == nil
			if !yield(result) {
				return
			}
		}
		if isWhole && s.renews {
			for result := range c.findGone(ctx, lock, options) {
				isWhole = false
				if !yield(result) {
					return
				}
			}
		}
		if !isWhole || s.saving.DryRun {
			return
		}
		if err := lock.Write(ctx); err != nil {
			fail(err)
		}
	}
}

// jobsOfPins leaves out the pins' checks, since the lock knows those and may renew them.
func (c *Client) jobsOfPins(pins []*urllist.Entry) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for _, p := range pins {
			url := pin.SourceOf(p)
			if !yield(c.jobOf(urllist.Entry{Line: p.Line, URL: url, AsKey: url, Dir: p.Dir, Out: p.Out, Fallbacks: p.Fallbacks}, nil)) {
				return
			}
		}
	}
}

// notingFolders passes jobs on, and tells lock of each folder that they expand.
func (c *Client) notingFolders(jobs iter.Seq[Job], selection walk.Selection, lock *pin.Lock) iter.Seq[Job] {
	if !selection.Expands() {
		return jobs
	}
	return func(yield func(Job) bool) {
		for job := range jobs {
			if u, err := c.parse(nil, job.URL); err == nil {
				lock.AddFolder(u, selection)
			}
			if !yield(job) {
				return
			}
		}
	}
}

// findGone yields a failure for each pin below the run's folders whose file no longer exists.
// It asks about those that the run did not meet, since a filter may have left them out.
func (c *Client) findGone(ctx context.Context, lock *pin.Lock, options []Option) iter.Seq[Result] {
	asPlainURLs := func(s *settings) { s.selection, s.checks, s.locked = walk.Selection{}, checksum.Checks{}, false }
	return func(yield func(Result) bool) {
		for result := range c.visitAll(ctx, "lock", c.jobsOfPins(lock.Unvisited()), append(slices.Clip(options), asPlainURLs), lock.CheckExists) {
			if result.Err != nil && !yield(result) {
				return
			}
		}
	}
}

// WithRenewal makes [Client.Lock] read the files that have a pin too, and pin what they are now. A pin
// whose file is gone fails with [io/fs.ErrNotExist], also if it is only below a folder or a pattern that a job names.
func WithRenewal() Option { return func(s *settings) { s.renews = true } }

// WithKeepQuery lets [Client.Lock] store the query parameters of those names, though they look like credentials.
func WithKeepQuery(names ...string) Option {
	return func(s *settings) { s.publicParams = slices.Concat(s.publicParams, names) }
}

// WithLocked refuses, with [ErrBlocked], a file that has no checksum. A batch reads all its jobs
// first, and transfers nothing if it refuses one, or one has an error.
func WithLocked() Option { return func(s *settings) { s.locked = true } }

// nowhere starts the URL of a job that has only a name.
const nowhere = "file://nowhere/"

// Verify judges the file that each job would save, in parallel and with no network. It is [Unchanged],
// or else has an Err: [Missing] with [io/fs.ErrNotExist], and [Differs] with [ErrChecksum]. A job without a checksum fails,
// and so does a call with no jobs. A job that has a Name needs no URL.
func (c *Client) Verify(ctx context.Context, jobs iter.Seq[Job], options ...Option) iter.Seq[Result] {
	root, _ := uri.Parse(nowhere)
	located := func(yield func(Job) bool) {
		isEmpty := true
		for job := range jobs {
			isEmpty = false
			if job.Name != "" && job.URL == "" && !localpath.IsURL(job.Name, nil) {
				job.URL = root.Join(strings.Split(filepath.ToSlash(job.Name), "/")...).String()
			}
			if !yield(job) {
				return
			}
		}
		if isEmpty {
			yield(Job{Err: fault.New(ErrChecksum, "nothing was verified, since no file is listed")})
		}
	}
	withoutNetwork := func(s *settings) {
		s.require(!s.selection.Expands() && !s.serverName, "verifying asks no server, so each job must name one file")
	}
	return c.visitAll(ctx, "verify", located, append(slices.Clip(options), withoutNetwork), pin.Verify)
}

// visitAll is [Client.DownloadAll] with visit in the place of saving.
func (c *Client) visitAll(ctx context.Context, op string, jobs iter.Seq[Job], options []Option, visit run.Visit) iter.Seq[Result] {
	visiting := func(s *settings) { s.visit, s.saving.DryRun = visit, true }
	return func(yield func(Result) bool) {
		for result := range c.DownloadAll(ctx, jobs, append(slices.Clip(options), visiting)...) {
			if strings.HasPrefix(result.URL, nowhere) {
				result.URL = ""
			}
			if failure, ok := errors.AsType[*Error](result.Err); ok {
				result.Err = &Error{Op: op, URL: cmp.Or(result.URL, result.Path), Attempts: failure.Attempts, Err: failure.Err}
			}
			if !yield(result) {
				return
			}
		}
	}
}
