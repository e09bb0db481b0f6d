// Package batch plans a list of jobs, in three steps: it expands each job into items, claims
// a local name for each item, and has the runner apply one [Action] to them, such as a download.
//
// It never retries, and may assume that an action keeps its promises alone.
package batch

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
)

// A connection is kept busy by this many small files, as each also takes time on the disk.
const filesPerConnection = 4

// Job is one URL of a batch. The public Job documents the fields that it shares.
type Job struct {
	URL, Dir, Name, From string
	Checksums            []checksum.Sum
	Mirrors              []string
	Size                 filesize.Size
	Err                  error
	// Own is nil unless the job has options of its own.
	Own *remote.Handle
}

// Action is what a batch does with each file.
type Action struct {
	// Op names it in errors.
	Op string
	Do func(context.Context, *transfer.Item) transfer.Result
	// Writes says that Do saves files. Otherwise the batch makes no folder either.
	Writes bool
}

// Download saves each file.
var Download = Action{Op: "download", Do: transfer.Copy, Writes: true}

// batch is a run of [All]. One goroutine expands jobs and claims names, and the runner's tasks do the items.
type batch struct {
	ctx    context.Context
	runner *run.Runner
	remote remote.Handle
	*executor
	// read counts the jobs so far, and found the files that they stand for.
	read, found int
	// undone is the index of a job that the end of ctx kept from being done.
	undone atomic.Pointer[int]
}

// All applies action to each file of the jobs, and yields the results as they come. Leaving the loop stops the work.
func All(ctx context.Context, h remote.Handle, action Action, jobs iter.Seq[Job]) iter.Seq[transfer.Result] {
	capacity := func(origin string) int { return filesPerConnection * h.Dispatcher.Hosts.Capacity(origin) }
	results := run.Results(ctx, h, capacity, func(ctx context.Context, runner *run.Runner) {
		b := &batch{ctx: ctx, runner: runner, remote: h, executor: newExecutor(h, action)}
		defer b.disk.Close()
		b.plan(jobs)
		runner.Wait()
		if undone := b.undone.Load(); undone != nil {
			runner.ReportCancelled(action.Op, *undone)
		}
	})
	if h.Options.FailedList != nil {
		return listingFailures(ctx, h, results)
	}
	return results
}

func (b *batch) plan(jobs iter.Seq[Job]) {
	o := b.remote.Options
	if announcesNames := o.NamesFirst && !o.Selection.Expands(); announcesNames || o.Locked {
		buffered, ok := b.preview(jobs)
		if !ok {
			return
		}
		jobs = buffered.all
	}
	if !pull(b.ctx, jobs, b.expand) {
		b.leaveUndone(max(b.read-1, 0)) // whether there is a next one is not known
		return
	}
	b.remote.Logger.InfoContext(b.ctx, notice.Counted, "files", b.found)
}

// preview reads all the jobs before any is begun, and reports whether the batch may go on.
func (b *batch) preview(jobs iter.Seq[Job]) (buffered *jobBuffer, ok bool) {
	o := b.remote.Options
	buffered, ok = &jobBuffer{errs: map[int]error{}, own: map[int]*remote.Handle{}}, true
	exhausted := pull(b.ctx, jobs, func(job Job) {
		it, err := b.itemFor(job, buffered.count)
		buffered.add(job)
		if err == nil && o.Locked {
			err = it.checkPinned()
		}
		switch {
		case err != nil && o.Locked:
			b.fail(it, err)
			ok = false
		case err != nil, !o.NamesFirst:
		case !it.Options.Selection.Expands():
			b.announce(it)
		}
	})
	if !exhausted {
		b.leaveUndone(0)
	}
	return buffered, ok && exhausted
}

func (b *batch) leaveUndone(index int) { b.undone.CompareAndSwap(nil, &index) }

func (b *batch) announce(it *item) {
	if !it.nameIsOpen && run.InShard(b.remote.Options, it.name) {
		b.names.announce(it)
	}
}

// submit claims the item's name and queues it. It reports whether do will be called.
func (b *batch) submit(it *item, do func(context.Context, *item) transfer.Result) bool {
	if !run.InShard(b.remote.Options, it.name) {
		return false
	}
	b.found++
	if !it.nameIsOpen {
		if err := b.names.claim(it); err != nil {
			b.report(it, it.failed(err))
			return false
		}
	}
	b.runner.Go(it.url.Origin(), func() int64 {
		begun := b.ctx.Err() == nil
		result := do(b.ctx, it)
		if begun {
			b.report(it, result)
		} else {
			b.leaveUndone(it.Index)
		}
		return result.Bytes
	})
	return true
}

// report reports an item that has claimed its name, and any that repeat it.
func (b *batch) report(it *item, result transfer.Result) {
	for _, known := range b.names.finish(it, result) {
		if known.Status != wasFolder {
			b.runner.Report(known)
		}
	}
}

// fail reports an item that was never submitted.
func (b *batch) fail(it *item, err error) { b.runner.Report(it.failed(err)) }
