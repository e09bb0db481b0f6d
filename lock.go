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
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/batch/pin"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/uri"
)

// Lock reads each job's file, saves none, and writes their URLs, names and SHA-256s to the lock
// file at path. That is a list for [Client.ReadJobs], in the order of the names, and holds no
// password or signature of a signed URL. The pins that it has already are kept, and their files not read.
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
		lock.Renews, lock.Rechecks = s.renews, len(s.checks.Files) > 0 || !s.checks.Given.IsZero() || s.selection.SumsName != ""
		if jobs == nil {
			pinned := c.jobsOfLock(lock)
			if len(pinned) == 0 {
				fail(fault.New(fs.ErrNotExist, "%s has no pins", path))
				return
			}
			jobs = slices.Values(pinned)
		}
		isWhole := true
		for result := range c.visitAll(ctx, "lock", jobs, options, lock.Visit) {
			isWhole = isWhole && result.Err == nil
			if !yield(result) {
				return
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

func (c *Client) jobsOfLock(lock *pin.Lock) (jobs []Job) {
	for _, entry := range lock.Entries() {
		entry.Checksum = checksum.Sum{} // the lock knows it, and may renew it
		jobs = append(jobs, c.jobOf(entry, nil))
	}
	return jobs
}

// WithRenewal makes [Client.Lock] read the files that have a pin too, and pin what they are now.
func WithRenewal() Option { return func(s *settings) { s.renews = true } }

// WithLocked refuses, with [ErrBlocked], a file that has no checksum. A batch reads all its jobs
// first, and transfers nothing if it refuses one, or one has an error.
func WithLocked() Option { return func(s *settings) { s.locked = true } }

// nowhere starts the URL of a job that has only a name.
const nowhere = "file://nowhere/"

// Verify judges the file that each job would save, in parallel and with no network. It is [Unchanged],
// [Missing] or [Differs], and one without a checksum fails. A job that has a Name needs no URL.
func (c *Client) Verify(ctx context.Context, jobs iter.Seq[Job], options ...Option) iter.Seq[Result] {
	root, _ := uri.Parse(nowhere)
	located := func(yield func(Job) bool) {
		for job := range jobs {
			if job.Name != "" && job.URL == "" && !localpath.IsURL(job.Name, nil) {
				job.URL = root.Join(strings.Split(filepath.ToSlash(job.Name), "/")...).String()
			}
			if !yield(job) {
				return
			}
		}
	}
	withoutNetwork := func(s *settings) {
		s.require(!s.selection.Expands() && !s.serverName, "verifying asks no server, so each job must name one file")
	}
	return c.visitAll(ctx, "verify", located, append(slices.Clip(options), withoutNetwork), pin.Verify)
}

// visitAll is [Client.DownloadAll] with visit in the place of saving.
func (c *Client) visitAll(ctx context.Context, op string, jobs iter.Seq[Job], options []Option, visit batch.Visit) iter.Seq[Result] {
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
