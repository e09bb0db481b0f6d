// Package batch plans a list of jobs, in three steps: it expands each job into items, claims
// a local name for each item, and has the runner apply one [Action] to them, such as a download.
//
// It never retries, and may assume that an action keeps its promises alone.
package batch

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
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
	// Size, if not nil, returns how many bytes Do will read for the local file at path. Otherwise they are the source's.
	Size func(path string) int64
}

// Download saves each file.
var Download = Action{Op: "download", Do: transfer.Copy, Writes: true}

// batch is a run of [All]. One goroutine expands jobs and claims names, and the runner's tasks do the items.
type batch struct {
	ctx    context.Context
	runner *run.Runner
	remote remote.Handle
	*executor
	// counter is never nil, since a job that is yet to be read may want reports of its own.
	counter *run.Counter
	// read counts the jobs so far.
	read int
	// undone is the index of a job that the end of ctx kept from being done.
	undone atomic.Pointer[int]
}

// All applies action to each file of the jobs, and yields the results as they come. Leaving the loop stops the work.
func All(ctx context.Context, h remote.Handle, action Action, jobs iter.Seq[Job]) iter.Seq[transfer.Result] {
	capacity := func(server string) int { return filesPerConnection * h.Dispatcher.Hosts.Capacity(server) }
	results := run.Results(ctx, h, capacity, func(ctx context.Context, runner *run.Runner) {
		b := &batch{ctx: ctx, runner: runner, remote: h, executor: newExecutor(h, action), counter: new(run.Counter)}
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
	o, feed := b.remote.Options, pull
	if announcesNames := o.NamesFirst && !o.Selection.Expands(); announcesNames || o.Locked {
		buffered, ok := b.preview(jobs)
		if !ok {
			return
		}
		jobs, feed = buffered.all, pullReady
	}
	if !feed(b.ctx, jobs, b.expand) {
		b.leaveUndone(max(b.read-1, 0)) // whether there is a next one is not known
		return
	}
	if b.ctx.Err() == nil { // otherwise a listing may have been cut short
		b.counter.Complete()
	}
}

// preview reads all the jobs before any is begun, and reports whether the batch may go on.
func (b *batch) preview(jobs iter.Seq[Job]) (buffered *jobBuffer, ok bool) {
	o := b.remote.Options
	buffered, ok = &jobBuffer{errs: map[int]error{}, own: map[int]*remote.Handle{}}, true
	ahead := forecast{isPartial: o.Progress == nil}
	exhausted := pull(b.ctx, jobs, func(job Job) {
		it, err := b.itemFor(job, buffered.count)
		buffered.add(job)
		if !ahead.isPartial {
			ahead.add(b, it, err)
		}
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
	} else if !ahead.isPartial {
		b.counter.Expect(ahead.total)
	}
	return buffered, ok && exhausted
}

func (b *batch) leaveUndone(index int) { b.undone.CompareAndSwap(nil, &index) }

func (b *batch) announce(it *item) {
	if !it.nameIsOpen && run.InShard(b.remote.Options, it.portable(it.name)) {
		b.names.announce(it)
	}
}

// submit claims the item's name and queues it. It reports whether do will be called.
func (b *batch) submit(it *item, do func(context.Context, *item) transfer.Result) bool {
	if !run.InShard(b.remote.Options, it.portable(it.name)) {
		return false
	}
	b.count(it)
	if !it.nameIsOpen {
		if err := b.names.claim(it); err != nil {
			b.report(it, it.failed(err))
			return false
		}
	}
	b.runner.Go(it.Server(it.url), func() int64 {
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
		if known.result.Status != wasFolder {
			known.item.counted.End(known.result)
			b.runner.Report(known.result)
		}
	}
}

// fail reports an item that was never submitted.
func (b *batch) fail(it *item, err error) { b.runner.Report(it.failed(err)) }

// expand submits the files that the next job stands for.
func (b *batch) expand(job Job) {
	it, err := b.itemFor(job, b.read)
	b.read++
	selection := &it.Options.Selection
	switch {
	case err != nil && (it.url == nil || selection.Expands()):
		b.fail(it, err)
	case err != nil:
		b.failFile(it, err)
	case !selection.Expands():
		b.submitOne(it)
	case len(it.mirrors) > 0:
		b.fail(it, fault.Invalid("a fallback is another URL for one file, and not for a folder, a pattern or a page"))
	case it.hasOwnChecks():
		b.submitChecked(it)
	default:
		b.expandMany(it)
	}
}

// itemFor checks a job. It returns an item even with an error, so that the failure can name it.
func (b *batch) itemFor(job Job, index int) (*item, error) {
	h := *cmp.Or(job.Own, &b.remote)
	h.Index = index
	u, err := h.Parse(job.URL)
	if err != nil {
		return &item{Handle: h, op: b.action.Op}, cmp.Or(job.Err, err)
	}
	given, names := [...]string{job.Dir, job.Name}, run.LocalNames(h)
	job.Dir, job.Name = naming.GivenFolder(job.Dir), names.GivenFile(job.Name, u)
	it := newItem(h.At(u), b.action.Op, u, h.Options.Dir, job.Name)
	it.given = given
	it.sums, it.size = job.Checksums, cmp.Or(job.Size, it.size)
	if job.Own != nil {
		if variant := h.Options.Variant(); variant != b.remote.Options.Variant() {
			it.variant = string(variant[:])
		}
	}
	if it.mirrors, err = h.ParseMirrors(job.Mirrors); err == nil {
		err = h.CheckServed(u)
	}
	isUntrusted := job.From != ""
	leavesFolder := job.Dir != "" && !filepath.IsLocal(job.Dir)
	switch {
	case job.Err != nil, err != nil:
		return it, cmp.Or(job.Err, err)
	case !filepath.IsLocal(it.name), isUntrusted && leavesFolder:
		return it, fault.New(fault.ErrBlocked, "the name %s leads outside the folder", filepath.Join(job.Dir, it.name))
	case isUntrusted:
		return it, it.distrust(job)
	case localpath.IsRooted(job.Dir):
		it.dir = job.Dir
	case job.Dir != "":
		it.dir = filepath.Join(it.dir, job.Dir)
	}
	return it, nil
}

// distrust takes from the item of a remote list's job the rights that only the caller has.
func (it *item) distrust(job Job) error {
	it.name, it.named = filepath.Join(job.Dir, it.name), false
	list, err := it.Parse(job.From)
	if err != nil {
		return err
	}
	it.Home, it.trust = list, it.TrustIn(list)
	for _, u := range append([]*uri.URL{it.url}, it.mirrors...) {
		if err := it.Dispatcher.CheckStep(dispatch.Step{From: list, To: u, InList: true, Tenants: it.Options.Tenants}, nil); err != nil {
			return err
		}
	}
	return nil
}

// submitOne submits a job that stands for one file.
func (b *batch) submitOne(it *item) {
	if err := it.Options.Selection.CheckOne(it.url); err != nil {
		b.failFile(it, err)
		return
	}
	b.submit(it, b.execute)
}

// submitChecked submits a job that has a checksum or a size as one file, since those could apply to no other.
func (b *batch) submitChecked(it *item) {
	if selection := it.Options.Selection; selection.Links || selection.CheckOne(it.url) != nil {
		b.fail(it, fault.Invalid("its checksum or size is that of one file, and not of a folder, a pattern or a page's links"))
		return
	}
	b.submit(it, b.execute)
}

func (b *batch) expandMany(job *item) {
	if job.Options.Selection.Links {
		b.expandLinks(job)
	} else {
		b.expandTree(job)
	}
	if b.ctx.Err() != nil {
		b.leaveUndone(job.Index)
	}
}

// expandLinks submits the files that a page links to, once all their names are announced.
func (b *batch) expandLinks(page *item) {
	itemOf := func(link *uri.URL) *item {
		it := page.child(link, page.dir, "")
		if page.named {
			it.name = filepath.Join(page.name, it.name)
		}
		return it
	}
	var links []*uri.URL // and not their items, since a page may have a million
	for link, err := range page.Links(b.ctx, page.url) {
		switch {
		case link.URL == nil:
			b.fail(page, err)
		case err != nil:
			b.failFile(itemOf(link.URL), err)
		default:
			b.announce(itemOf(link.URL))
			links = append(links, link.URL)
		}
	}
	for _, link := range links {
		b.submit(itemOf(link), b.execute)
	}
}

// JobOf returns the job for an entry of a list, whose URLs may be relative to base. The job has an Err if one cannot be fetched.
func JobOf(client *remote.Client, entry urllist.Entry, base *uri.URL) Job {
	job := Job{Dir: entry.Dir, Name: entry.Out, From: entry.From, Checksums: entry.Checksums, Size: entry.Size, Err: entry.Err}
	u, err := client.Resolve(base, entry.URL)
	if err == nil && u.Literal() {
		u, err = client.Resolve(base, entry.AsKey)
	}
	if err == nil {
		job.URL = u.String()
		err = client.Dispatcher.CheckScheme(u)
	}
	for i := 0; i < len(entry.Fallbacks) && err == nil; i++ {
		if u, err = client.Resolve(base, entry.Fallbacks[i]); err == nil {
			job.Mirrors = append(job.Mirrors, u.String())
			err = client.Dispatcher.CheckScheme(u)
		}
	}
	if lacksBase := base == nil && !strings.Contains(entry.URL, ":"); lacksBase {
		err = fault.Mark(fault.GiveBase, err)
	}
	if err != nil && job.Err == nil {
		job.Err = fault.New(err, "line %d: %v", entry.Line, err)
	}
	return job
}
