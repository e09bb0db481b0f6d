package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch/naming"
	"github.com/fetch/fetch/internal/batch/schedule"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/uri"
)

const (
	// maxInFlight fills a few HTTP/2 connections with small files.
	maxInFlight = 384
	smallFile   = 1 << 20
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
// One failure does not stop the rest. A repeated URL is fetched once, and
// is skipped unless that failed. A second URL that wants the same name fails with [io/fs.ErrExist]. If ctx ends,
// a result has its error, and the jobs not yet begun have none.
//
// With [WithRecursion], [WithGlob] or [WithLinks], each job stands for many
// files, and its Name is that of their folder.
func (c *Client) DownloadAll(ctx context.Context, jobs iter.Seq[Job], options ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		s, err := newSettings(options)
		if err != nil {
			yield(Result{Size: -1}.failed(&Error{Op: "download", Err: err}))
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		b := &batch{ctx: ctx, client: c, options: s, saver: newSaver(c, s), results: make(chan Result, maxInFlight)}
		b.scheduler = schedule.New(cmp.Or(s.jobs, maxInFlight), cmp.Or(s.jobs, c.config.Connections), c.dispatcher.Hosts.Capacity)
		go b.run(jobs)
		defer func() {
			cancel()
			for range b.results { // the transfers save their state as they end
			}
		}()
		var cancelled bool
		for result := range b.results {
			cancelled = cancelled || result.Err != nil && errors.Is(result.Err, ctx.Err())
			if !yield(result) {
				return
			}
		}
		undone := b.undone.Load()
		if undone != nil && !cancelled {
			yield(Result{Index: *undone, Size: -1}.failed(&Error{Op: "download", Err: ctx.Err()}))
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

// batch turns jobs into items, and has them saved.
type batch struct {
	ctx       context.Context
	client    *Client
	options   *settings
	saver     *saver
	scheduler *schedule.Scheduler
	results   chan Result
	read      int // jobs so far
	// undone is the index of a job that the end of ctx kept from being done.
	undone atomic.Pointer[int]
}

func (b *batch) run(jobs iter.Seq[Job]) {
	defer close(b.results)
	defer b.saver.close()
	defer b.scheduler.Wait()
	if b.options.namesFirst && !b.expands() {
		held := &heldJobs{errs: map[int]error{}}
		exhausted := pull(b.ctx, jobs, func(job Job) {
			held.add(job)
			if it, err := b.itemFor(job); err == nil {
				b.announce(it)
			}
		})
		if !exhausted {
			b.leaveUndone(0)
			return
		}
		jobs = held.all
	}
	if !pull(b.ctx, jobs, b.take) {
		b.leaveUndone(max(b.read-1, 0)) // whether there is a next one is not known
	}
}

func (b *batch) expands() bool { return b.options.recursive || b.options.glob || b.options.links }

func (b *batch) leaveUndone(index int) { b.undone.CompareAndSwap(nil, &index) }

func (b *batch) take(job Job) {
	it, err := b.itemFor(job)
	switch {
	case err != nil && it == nil:
		b.results <- Result{Index: b.read, Size: -1}.failed(&Error{Op: "download", Err: err})
	case err != nil:
		b.fail(it, err)
	case b.expands():
		b.expand(it)
		if b.ctx.Err() != nil {
			b.leaveUndone(it.index)
		}
	default:
		b.submitOne(it)
	}
	b.read++
}

// submitOne submits a job that stands for one file.
func (b *batch) submitOne(it *item) {
	err := it.checkForOne(it.url)
	if err != nil {
		b.fail(it, err)
		return
	}
	b.submit(it, b.saver.save)
}

// itemFor checks a job. With an error, it returns an item too if the URL parses.
func (b *batch) itemFor(job Job) (*item, error) {
	u, err := b.client.parse(nil, job.URL)
	if err != nil {
		return nil, cmp.Or(job.Err, err)
	}
	it := b.saver.itemFor(call{b.client, b.options, u}, u, b.options.dir, job.Name)
	it.index, it.sum = b.read, job.Checksum.sum
	switch {
	case job.Err != nil:
		return it, job.Err
	case !filepath.IsLocal(it.name), job.From != "" && job.Dir != "" && !filepath.IsLocal(job.Dir):
		return it, fault.New(ErrBlocked, "the name %s leads outside the folder", filepath.Join(job.Dir, it.name))
	case job.From != "":
		// A server chose the name, so it gives no right to replace the user's files.
		it.name, it.named = filepath.Join(job.Dir, it.name), false
		if it.home, err = b.client.parse(nil, job.From); err != nil {
			return it, err
		}
		it.trust = it.serversWord(it.home)
		return it, b.client.dispatcher.CheckStep(dispatch.Step{From: it.home, To: u, InList: true}, nil)
	case filepath.IsAbs(job.Dir):
		it.dir = job.Dir
	case job.Dir != "":
		it.dir = filepath.Join(it.dir, job.Dir)
	}
	return it, nil
}

func (b *batch) inShard(it *item) bool {
	return b.options.shards <= 1 || naming.Shard(it.name, b.options.shards) == b.options.shard
}

func (b *batch) announce(it *item) {
	if !it.open && it.ifExists != Rename && b.inShard(it) {
		b.saver.claims.Announce(it.path(), it.identity())
	}
}

// submit reports whether save will be called.
func (b *batch) submit(it *item, save func(context.Context, *item) Result) bool {
	if !b.inShard(it) {
		return false
	}
	if !it.open {
		if err := b.saver.claim(it); errors.Is(err, errRepeated) {
			b.report(it, Result{})
			return false
		} else if err != nil {
			b.fail(it, err)
			return false
		}
	}
	b.scheduler.Submit(it.url.Origin(), func() bool {
		begun := b.ctx.Err() == nil
		result := save(b.ctx, it)
		if begun {
			b.report(it, result)
		} else {
			b.leaveUndone(it.index)
		}
		return result.Bytes < smallFile
	})
	return true
}

func (b *batch) fail(it *item, err error) {
	b.results <- it.result().failed(refusal("download", it.url, err))
}

func (b *batch) report(it *item, result Result) {
	for _, result := range b.saver.conclude(it, result) {
		if result.Status != "" { // one without a status proved to be a folder
			b.results <- result
		}
	}
}
