// Package run saves many files, in three steps: it expands jobs into items,
// claims a name for each, and runs them in parallel.
//
// It never retries, and may assume that a download keeps its promises alone.
package run

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/run/schedule"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

const (
	// maxInFlight fills a few HTTP/2 connections with small files.
	maxInFlight = 256
	// A connection is kept busy by this many small files, as each also takes time on the disk.
	overlap = 4
	// SmallFile is the size below which round trips cost more than bytes.
	SmallFile = 1 << 20
)

// Remote is what a batch needs of a client.
type Remote interface {
	Parse(url string) (*uri.URL, error)
	// Site gives access with the caller's login and headers, which go to home's origin alone.
	Site(home *uri.URL) walk.Site
	// Capacity returns how many files a host can serve at once.
	Capacity(origin string) int
}

// Scope is how jobs are done: all of a batch, or one that has options of its own.
// The public options say what each field means.
type Scope struct {
	Remote Remote
	// Variant is equal for two scopes if a download in one does for the other.
	Variant string

	Dir        string
	Names      naming.Rules
	ServerName bool
	NamesFirst bool

	Selection     walk.Selection
	Shard, Shards int

	Checks     checksum.Checks
	AcceptHTML bool
	Download   download.Settings
	Jobs       int
	Progress   func(Progress)

	// Fallbacks and Size are those of the scope's one file.
	Fallbacks []string
	Size      filesize.Size
	Locked    bool
	// Visit, if not nil, is given each job in the place of [download.Run].
	Visit Visit
}

// Visit is what a batch does with each file.
type Visit = func(context.Context, download.Job, *download.Settings) (download.Outcome, error)

// Scheduler returns one that has as many files in flight as the scope allows.
func (s *Scope) Scheduler(capacity func(origin string) int) *schedule.Scheduler {
	inFlight := min(cmp.Or(s.Jobs, maxInFlight), openfiles.Room())
	return schedule.New(inFlight, cmp.Or(s.Jobs, s.Download.MaxSegments), capacity)
}

// Job is the public Job.
type Job struct {
	URL, Dir, Name string
	Checksums      []checksum.Sum
	Fallbacks      []string
	Size           filesize.Size
	From           string
	Err            error
	// Scope, if nil, is the batch's.
	Scope *Scope
}

// Progress is the public Progress.
type Progress struct {
	Index      int
	URL, Path  string
	Done, Size int64
}

// Outcome is what became of one file. It has an Err or a Status.
type Outcome struct {
	Index       int
	URL, Path   string
	Status      download.Status
	Bytes, Size int64
	Err         error
	// Version is that of the bytes that were saved.
	Version  version.Stamp
	ServedBy string
	Sum      checksum.Sum
	// Again is nil unless the saving of one file failed.
	Again *Again

	// wasFolder says that the file proved to be one, and is walked instead.
	wasFolder bool
}

// batch is a run of All. One goroutine expands and claims, and the scheduler's run items.
type batch struct {
	ctx       context.Context
	scope     *Scope
	saver     *Saver
	scheduler *schedule.Scheduler
	outcomes  chan Outcome
	// read counts the jobs so far, and found the files that they stand for.
	read, found int
	// undone is the index of a job that the end of ctx kept from being done.
	undone atomic.Pointer[int]
}

// All yields each file's outcome as it comes. Leaving the loop stops the work.
func All(ctx context.Context, scope *Scope, jobs iter.Seq[Job]) iter.Seq[Outcome] {
	return func(yield func(Outcome) bool) {
		ctx, cancel := context.WithCancel(ctx)
		b := &batch{
			ctx: ctx, scope: scope, saver: NewSaver(scope.Download.DryRun),
			scheduler: scope.Scheduler(func(origin string) int { return overlap * scope.Remote.Capacity(origin) }),
			outcomes:  make(chan Outcome, maxInFlight),
		}
		go b.run(jobs)
		defer func() {
			cancel()
			for range b.outcomes { // the transfers save their state as they end
			}
		}()
		var endWasTold bool
		for outcome := range b.outcomes {
			endWasTold = endWasTold || outcome.Err != nil && errors.Is(outcome.Err, ctx.Err())
			if !yield(outcome) {
				return
			}
		}
		if undone := b.undone.Load(); undone != nil && !endWasTold {
			yield(Outcome{Index: *undone, Size: -1, Err: fault.Before("download", nil, ctx.Err())})
		}
	}
}

func (b *batch) run(jobs iter.Seq[Job]) {
	defer close(b.outcomes)
	defer b.saver.Close()
	defer b.scheduler.Wait()
	if b.scope.NamesFirst && !b.scope.Selection.Expands() || b.scope.Locked {
		held, ok := b.preview(jobs)
		if !ok {
			return
		}
		jobs = held.all
	}
	if !pull(b.ctx, jobs, b.expand) {
		b.leaveUndone(max(b.read-1, 0)) // whether there is a next one is not known
		return
	}
	b.scope.Download.Logger.InfoContext(b.ctx, notice.Counted, "files", b.found)
}

// preview reads all the jobs before any is begun, and reports whether the batch may go on.
func (b *batch) preview(jobs iter.Seq[Job]) (held *heldJobs, ok bool) {
	held, ok = &heldJobs{errs: map[int]error{}, scopes: map[int]*Scope{}}, true
	exhausted := pull(b.ctx, jobs, func(job Job) {
		index := held.count
		held.add(job)
		it, err := b.itemFor(job)
		if err == nil && b.scope.Locked {
			err = it.checkPinned()
		}
		switch {
		case err != nil && b.scope.Locked:
			outcome := refusal(it, err)
			outcome.Index, ok = index, false
			b.outcomes <- outcome
		case err == nil && b.scope.NamesFirst && !it.scope.Selection.Expands():
			b.announce(it)
		}
	})
	if !exhausted {
		b.leaveUndone(0)
	}
	return held, ok && exhausted
}

func (b *batch) leaveUndone(index int) { b.undone.CompareAndSwap(nil, &index) }

func (b *batch) inShard(it *item) bool {
	return b.scope.Shards <= 1 || naming.Shard(it.name, b.scope.Shards) == b.scope.Shard
}

func (b *batch) announce(it *item) {
	if !it.nameIsOpen && b.inShard(it) {
		b.saver.ledger.announce(it)
	}
}

// submit claims the item's name and queues it. It reports whether save will be called.
func (b *batch) submit(it *item, save func(context.Context, *item) Outcome) bool {
	if !b.inShard(it) {
		return false
	}
	b.found++
	if !it.nameIsOpen {
		if err := b.saver.ledger.claim(it); err != nil {
			b.report(it, it.failed(err))
			return false
		}
	}
	b.scheduler.Submit(it.url.Origin(), func() (small bool) {
		begun := b.ctx.Err() == nil
		outcome := save(b.ctx, it)
		if begun {
			b.report(it, outcome)
		} else {
			b.leaveUndone(it.index)
		}
		return outcome.Bytes < SmallFile
	})
	return true
}

func (b *batch) report(it *item, outcome Outcome) {
	for _, known := range b.saver.ledger.conclude(it, outcome) {
		if !known.wasFolder {
			b.outcomes <- known
		}
	}
}

// fail reports an item that was never submitted.
func (b *batch) fail(it *item, err error) { b.outcomes <- it.failed(err) }
