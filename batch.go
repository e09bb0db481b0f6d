package fetch

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/run"
)

// Job is one URL of a batch.
type Job struct {
	URL string

	// Dir is the folder to save in. A relative one is below that of [WithDir].
	Dir string

	// Name is the path within the folder, which it cannot leave. If it is
	// empty, the URL gives the name.
	Name string

	// Checksum is the strongest of those that a list gives the job. The others apply too.
	Checksum Checksum

	// From is the URL of a remote list that named the job, or empty. Such a job
	// is a server's word: it can name only an http, https, ftp or ftps URL, its
	// Dir cannot leave the batch's folder, its Checksum replaces no file, and the caller's login and headers
	// go only to From's origin.
	From string

	// Err, if not nil, fails the job. It stands for a bad line of a list.
	Err error

	// These are nil if there are none.
	options *[]Option
	listed  *listed
}

// listed is what a list says of a job, beyond the job's exported fields.
type listed struct {
	otherChecksums []checksum.Sum
	fallbacks      []string
	size           filesize.Size
}

// forBatch converts all of the job but its options.
func (j Job) forBatch() run.Job {
	job := run.Job{URL: j.URL, Dir: j.Dir, Name: j.Name, From: j.From, Err: j.Err}
	if !j.Checksum.IsZero() {
		job.Checksums = []checksum.Sum{j.Checksum.sum}
	}
	if j.listed != nil {
		job.Checksums = append(job.Checksums, j.listed.otherChecksums...)
		job.Fallbacks, job.Size = j.listed.fallbacks, j.listed.size
	}
	return job
}

// With returns the job with options of its own, which apply after those of its
// batch. A header replaces the batch's of that name, and a login the batch's login.
// [WithJobs], [WithShard], [WithNamesFirst] and [WithDryRun] are for a whole batch, and
// fail the job. Jobs that differ in what they send or save are not repeats, so each needs its own name.
func (j Job) With(options ...Option) Job {
	if j.options != nil {
		options = slices.Concat(*j.options, options)
	}
	if len(options) > 0 {
		j.options = new(slices.Clone(options))
	}
	return j
}

// Options returns what the job says of its file as options, for a call that takes one URL:
// its checksums, the fallbacks and size that a list gave it, and those of [Job.With].
func (j Job) Options() []Option {
	job := j.forBatch()
	options := []Option{func(s *settings) {
		for _, sum := range job.Checksums {
			s.checks.Given = s.checks.Given.With(sum, checksum.Trust{FromCaller: j.From == "", Secure: j.From == ""})
		}
		s.fallbacks = slices.Concat(s.fallbacks, job.Fallbacks)
		s.size = job.Size
	}}
	if j.options != nil {
		options = append(options, overriding(*j.options))
	}
	return options
}

// DownloadAll saves many URLs in parallel, each as [Client.Download] does, and
// yields the results as they come. The work starts when the results are ranged
// over, and stops if the loop does. Jobs are read as they are needed, on another
// goroutine, which outlives the loop only while it waits for an idle source.
//
// One failure does not stop the rest, though a dead host or a wrong password is
// found out only once, as [WithBatch] says. A repeated URL is fetched once, and
// is skipped unless that failed. A second URL that wants the same name fails with [io/fs.ErrExist]. If ctx ends,
// a result has its error, and the jobs not yet begun have none.
//
// With [WithRecursion], [WithGlob] or [WithLinks], each job stands for many
// files, and its Name is that of their folder.
func (c *Client) DownloadAll(ctx context.Context, jobs iter.Seq[Job], options ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		options := append([]Option{WithBatch()}, options...)
		whole, err := c.prepare(options)
		if err == nil {
			err = cmp.Or(whole.settings.checkUnconditional(), whole.settings.checkOnePlace())
		}
		if err != nil {
			yield(Result{Size: -1}.failed(&Error{Op: "download", Err: err}))
			return
		}
		failed := newFailedList(whole.settings.failed, c.config.Logger)
		for outcome := range run.All(ctx, whole.scope(), whole.batchJobs(jobs, options)) {
			failed.add(outcome)
			if !yield(resultOf(outcome)) {
				return
			}
		}
		if err := failed.conclude(ctx); err != nil {
			yield(Result{Size: -1}.failed(err))
		}
	}
}

// batchJobs converts the jobs of the batch that c is the call of, with these options.
func (c call) batchJobs(jobs iter.Seq[Job], options []Option) iter.Seq[run.Job] {
	return func(yield func(run.Job) bool) {
		for job := range jobs {
			// A name such as File:a.jpg is a common one, so only "scheme://" is refused there.
			if err := cmp.Or(c.client.checkLocal("a job's folder", job.Dir), localpath.Check("a job's name", job.Name, nil)); err != nil {
				job.Dir, job.Name, job.Err = "", "", err
			}
			converted := job.forBatch()
			if job.options != nil && job.Err == nil {
				converted.Scope, converted.Err = c.jobScope(options, *job.options)
			}
			if !yield(converted) {
				return
			}
		}
	}
}

func (c call) jobScope(inherited, own []Option) (*run.Scope, error) {
	job, err := c.client.prepare(append(slices.Clip(inherited), overriding(own)))
	s, whole := job.settings, c.settings
	switch {
	case err != nil:
		return nil, err
	case s.jobs != whole.jobs, s.shard != whole.shard, s.shards != whole.shards,
		s.namesFirst != whole.namesFirst, s.saving.DryRun != whole.saving.DryRun:
		return nil, fault.Invalid("the number of jobs, a shard, names first and a dry run are for a whole batch, not for one job")
	}
	scope := job.scope()
	if variant := s.variant(); variant != whole.variant() {
		scope.Variant = string(variant[:])
	}
	return scope, nil
}

// overriding applies options so that their headers and login replace earlier ones, and are not added to them.
func overriding(options []Option) Option {
	return func(s *settings) {
		earlier, earlierPublic := s.login, s.publicHeader
		s.login, s.publicHeader = login{}, nil
		for _, option := range options {
			option(s)
		}
		for name := range s.publicHeader {
			earlier.header.Del(name)
		}
		s.login = s.login.over(earlier)
		s.publicHeader = dispatch.Overlaid(earlierPublic, s.publicHeader)
	}
}

// Mirror fills dir with the folder at url and all below it. It never goes above
// that folder, and never deletes a local file. A second run transfers only what
// changed. A file that was edited after it was saved, or is newer than its source, is
// kept, with [io/fs.ErrExist]. The results come as from [Client.DownloadAll], and an
// unreadable folder has one too.
func (c *Client) Mirror(ctx context.Context, url, dir string, options ...Option) iter.Seq[Result] {
	job := func(yield func(Job) bool) { yield(Job{URL: url, Dir: dir, Name: "."}) }
	return c.DownloadAll(ctx, job, append([]Option{WithRecursion()}, options...)...)
}
