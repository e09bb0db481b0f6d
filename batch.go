package fetch

import (
	"context"
	"io"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/uri"
)

// Job is one URL of a batch.
type Job struct {
	URL string

	// Dir is the folder to save in. A relative one is below that of [WithDir].
	Dir string

	// Name is the path within the folder, which it cannot leave. If it is
	// empty, the URL gives the name.
	Name string

	Checksum Checksum

	// From is the URL of a remote list that named the job, or empty. Such a job
	// is a server's word: it can name only an http, https, ftp or ftps URL, its
	// Dir cannot leave the batch's folder, its Checksum replaces no file, and the caller's login and headers
	// go only to From's origin.
	From string

	// Err, if not nil, fails the job. It stands for a bad line of a list.
	Err error
}

// ReadJobs reads a list, however an editor saved it: one URL a line, comments
// that start with "#", and aria2's indented out=, dir= and checksum= lines. URLs
// may be relative to base, unless that is nil. A bad line gives a job whose Err
// has the line's number.
func (c *Client) ReadJobs(r io.Reader, base *uri.URL) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for entry := range urllist.Read(r) {
			job := Job{Dir: entry.Dir, Name: entry.Out, Checksum: Checksum{entry.Checksum}, Err: entry.Err}
			u, err := c.parse(base, entry.URL)
			if err == nil {
				job.URL = u.String()
				_, err = c.dispatcher.Handler(u)
			}
			if err != nil && job.Err == nil {
				job.Err = fault.New(err, "line %d: %v", entry.Line, err)
			}
			if !yield(job) {
				return
			}
		}
	}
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
		s, err := newSettings(append([]Option{WithBatch()}, options...))
		if err != nil {
			yield(Result{Size: -1}.failed(&Error{Op: "download", Err: err}))
			return
		}
		call := call{c, s}
		for outcome := range batch.All(ctx, call, call.batchOptions(), batchJobs(jobs)) {
			if !yield(resultOf(outcome)) {
				return
			}
		}
	}
}

func batchJobs(jobs iter.Seq[Job]) iter.Seq[batch.Job] {
	return func(yield func(batch.Job) bool) {
		for job := range jobs {
			if !yield(batch.Job{URL: job.URL, Dir: job.Dir, Name: job.Name, Checksum: job.Checksum.sum, From: job.From, Err: job.Err}) {
				return
			}
		}
	}
}

// Mirror fills dir with the folder at url and all below it. It never goes above
// that folder, and never deletes a local file. A second run transfers only what
// changed. The results come as from [Client.DownloadAll], and an unreadable
// folder has one too.
func (c *Client) Mirror(ctx context.Context, url, dir string, options ...Option) iter.Seq[Result] {
	job := func(yield func(Job) bool) { yield(Job{URL: url, Dir: dir, Name: "."}) }
	return c.DownloadAll(ctx, job, append([]Option{WithRecursion()}, options...)...)
}
