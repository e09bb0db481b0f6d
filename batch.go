package fetch

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// Job is one URL of a batch.
type Job struct {
	URL string

	// Dir is the folder to save in. A relative one is below that of [WithDir].
	Dir string

	// Name is the path within the folder, which it cannot leave. If it is
	// empty, the URL gives the name. On Windows, a name that no file can have
	// there, such as "10:00.csv" or "aux.c", is escaped as a URL's would be.
	Name string

	// Checksum is the strongest of those that a list gives the job. The others apply too.
	Checksum Checksum

	// From is the URL of a remote list that named the job, or empty. Such a job
	// is untrusted: it can name only an http, https, ftp or ftps URL, its
	// Dir cannot leave the batch's folder, its Checksum replaces no file, and the caller's login and headers
	// go only to From's origin.
	From string

	// Err, if not nil, fails the job. It stands for a bad line of a list.
	Err error

	// These are what a list says of the job beyond its exported fields.
	otherChecksums []checksum.Sum
	mirrors        []string
	size           filesize.Size

	options []Option
}

// jobOf returns the public form of a job that a list gave.
func jobOf(listed batch.Job) Job {
	job := Job{URL: listed.URL, Dir: listed.Dir, Name: listed.Name, From: listed.From, Err: listed.Err, mirrors: listed.Mirrors, size: listed.Size}
	if len(listed.Checksums) > 0 {
		sums := slices.SortedStableFunc(slices.Values(listed.Checksums), func(a, b checksum.Sum) int { return b.Algorithm().Size() - a.Algorithm().Size() })
		job.Checksum, job.otherChecksums = Checksum{sums[0]}, sums[1:]
	}
	return job
}

func (j Job) checksums() []checksum.Sum {
	if j.Checksum.IsZero() {
		return j.otherChecksums
	}
	return append([]checksum.Sum{j.Checksum.sum}, j.otherChecksums...)
}

// With returns the job with options of its own, which apply after those of its
// batch. A header replaces the batch's of that name, and a login the batch's login.
// An option that is for a whole batch, such as [WithJobs], [WithShard], [WithLocked] or [WithDryRun],
// fails the job. Jobs that differ in what they send or save are not repeats, so each needs its own name.
func (j Job) With(opts ...Option) Job {
	j.options = slices.Concat(j.options, opts)
	return j
}

// Options returns what the job says of its file as options, for a call that takes one URL:
// its checksums, the fallbacks and size that a list gave it, and those of [Job.With].
func (j Job) Options() []Option {
	listed := func(o *options.Options) {
		for _, sum := range j.checksums() {
			o.Checks.Given = o.Checks.Given.With(sum, checksum.Trust{FromCaller: j.From == "", Secure: j.From == ""})
		}
		o.Mirrors, o.Size = slices.Concat(o.Mirrors, j.mirrors), j.size
	}
	if len(j.options) == 0 {
		return []Option{listed}
	}
	return []Option{listed, options.Overriding(j.options)}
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
func (c *Client) DownloadAll(ctx context.Context, jobs iter.Seq[Job], opts ...Option) iter.Seq[Result] {
	return results(ctx, "download", func() (iter.Seq[transfer.Result], error) {
		h, converted, err := c.startBatch(options.OpDownloadAll, jobs, opts)
		if err != nil {
			return nil, err
		}
		return batch.All(ctx, h, batch.Download, converted), nil
	})
}

// startBatch returns the handle of a call that takes jobs, and the jobs converted. Only a lock may have nil for those.
func (c *Client) startBatch(op options.Op, jobs iter.Seq[Job], opts []Option) (remote.Handle, iter.Seq[batch.Job], error) {
	opts = append([]Option{WithBatch()}, opts...)
	h, err := c.handle(op, opts)
	if jobs == nil && op != options.OpLock {
		err = cmp.Or(err, fault.Invalid("the sequence of jobs is nil"))
	}
	if jobs == nil {
		return h, nil, err
	}
	return h, func(yield func(batch.Job) bool) {
		for job := range jobs {
			if !yield(c.convertJob(op, job, opts)) {
				return
			}
		}
	}, err
}

func (c *Client) convertJob(op options.Op, job Job, batchOptions []Option) batch.Job {
	// A name such as File:a.jpg is a common one, so only "scheme://" is refused there.
	if err := cmp.Or(c.checkLocal("a job's folder", job.Dir), localpath.Check("a job's name", job.Name, nil)); err != nil {
		job.Dir, job.Name, job.Err = "", "", err
	}
	converted := batch.Job{
		URL: job.URL, Dir: job.Dir, Name: job.Name, From: job.From, Err: job.Err,
		Checksums: job.checksums(), Mirrors: job.mirrors, Size: job.size,
	}
	if len(job.options) > 0 && job.Err == nil {
		own, err := c.handleWith(options.NewForJob(op, batchOptions, job.options))
		if converted.Err = err; err == nil {
			converted.Own = &own
		}
	}
	return converted
}

// WithFailedList has [Client.DownloadAll] and [Client.Mirror] write each file that fails to w, as a
// list for [Client.ReadJobs], with all its checksums. Run it with the same options, but for those that expand a folder or a page.
// It has no password or signature of a signed URL, and no options of [Job.With]. A failure that is not
// in saving one file, such as a folder that cannot be listed, is a line that fails when it is read. The
// logger is warned of both.
//
// A URL's query may hold a token, so keep the list private. If w is a file that others can read, such a URL
// is left out, and a line that fails takes its place.
func WithFailedList(w io.Writer) Option { return func(o *options.Options) { o.FailedList = w } }

// Mirror fills dir with the folder at url and all below it. It never goes above
// that folder, and never deletes a local file. A second run transfers only what
// changed. A file that was edited after it was saved, or is newer than its source, is
// kept, with [io/fs.ErrExist]. The results come as from [Client.DownloadAll], and an
// unreadable folder has one too.
func (c *Client) Mirror(ctx context.Context, url, dir string, opts ...Option) iter.Seq[Result] {
	job := func(yield func(Job) bool) { yield(Job{URL: url, Dir: dir, Name: "."}) }
	return c.DownloadAll(ctx, job, append([]Option{WithRecursion()}, opts...)...)
}

// ReadJobs reads a list, however an editor saved it: one URL a line, comments
// that start with "#", and aria2's indented out=, dir= and checksum= lines. A fallback=
// line, or a further URL after a tab, is as [WithFallback], a size= line gives the bytes that the file must have,
// and a from= line sets [Job.From]. URLs may be relative to
// base, unless that is nil. A bad line gives a job whose Err has the line's number.
//
// Every checksum of an entry applies.
//
// The sequence reads r as it goes, so it can be ranged over once. A second time, it has
// one job, with an Err. To use the jobs twice, keep them with [slices.Collect].
//
// If a header row names a column of URLs, it reads a table, as [Client.ReadManifest] does.
func (c *Client) ReadJobs(r io.Reader, base *uri.URL) iter.Seq[Job] {
	return c.ReadManifest(r, base, Columns{})
}

// Columns chooses a table's columns by their headings, in any letter case. An
// empty one is found by its usual headings, and "-" is left unread.
type Columns struct{ URL, Name, Size, Checksum string }

// ReadManifest is [Client.ReadJobs] with a choice of columns. A table has commas, semicolons or
// tabs, and may have a title above its header. A file must have the checksums that its row gives, and
// its size, within the rounding of one such as "1.2 MB". If a heading is ambiguous, or a column that is
// not read seems to hold checksums, the last job has an Err that says so.
func (c *Client) ReadManifest(r io.Reader, base *uri.URL, columns Columns) iter.Seq[Job] {
	var isSpent atomic.Bool
	return func(yield func(Job) bool) {
		if r == nil {
			yield(Job{Err: fault.Invalid("the reader of the list is nil")})
			return
		}
		if isSpent.Swap(true) {
			yield(Job{Err: fault.Invalid("the list of jobs has been read already; read it again, or keep its jobs with slices.Collect")})
			return
		}
		for entry := range urllist.ReadAny(r, urllist.Columns(columns), base != nil) {
			if !yield(jobOf(batch.JobOf(&c.remote, entry, base))) {
				return
			}
		}
	}
}
