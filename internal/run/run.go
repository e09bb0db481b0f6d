// Package run is the one runner under every command that works on many files. A command is
// a planner: a function that queues tasks on a [Runner], and reports a result for each file.
//
// The planners are below it: batch (downloads), put, reconcile (sync), move and pin (lock and verify).
package run

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/run/schedule"
	"github.com/fetch/fetch/internal/transfer"
)

const (
	// maxInFlight fills a few HTTP/2 connections with small files.
	maxInFlight = 300
	// smallFile is the size below which round trips cost more than bytes.
	smallFile = 1 << 20
)

// Runner runs a planner's tasks in parallel, and passes on its results. It is safe for concurrent use.
type Runner struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	scheduler *schedule.Scheduler
	results   chan transfer.Result
	// largeUploads has a token for each upload under way that is not known to be small.
	largeUploads chan struct{}

	hasFailed, hasReportedEnd atomic.Bool
}

// Results calls plan on a goroutine of its own, and yields each result as it is reported. Leaving the loop
// cancels the context that plan is given, and waits for its tasks. capacity returns how many tasks a host may have at once.
func Results(ctx context.Context, h remote.Handle, capacity func(host string) int, plan func(context.Context, *Runner)) iter.Seq[transfer.Result] {
	return func(yield func(transfer.Result) bool) {
		jobs := h.Options.Jobs
		r := &Runner{
			scheduler: schedule.New(min(cmp.Or(jobs, maxInFlight), openfiles.Room()), cmp.Or(jobs, h.Connections), capacity),
			results:   make(chan transfer.Result, maxInFlight),

			largeUploads: make(chan struct{}, h.Connections),
		}
		r.ctx, r.cancel = context.WithCancelCause(ctx)
		go func() {
			defer close(r.results)
			plan(r.ctx, r)
			r.Wait()
		}()
		defer func() {
			r.cancel(nil)
			for range r.results { // the transfers save their state as they end
			}
		}()
		for result := range r.results {
			if !yield(result) {
				return
			}
		}
	}
}

// Go queues a task for a host, and blocks while too many are queued. The task returns
// the size of its file, since small files need many more in flight than large ones.
func (r *Runner) Go(host string, task func() (size int64)) {
	r.scheduler.Submit(host, func() (small bool) { return task() < smallFile })
}

// GoSized is [Runner.Go] for a file whose size is known, or -1. Small files then start without waiting to see how the first ones go.
func (r *Runner) GoSized(host string, size int64, task func()) {
	if size >= 0 && size < smallFile {
		r.scheduler.SubmitSmall(host, task)
		return
	}
	r.Go(host, func() int64 { task(); return size })
}

// StartUpload waits until there is room for an upload of that size, which is -1 if unknown. A large one may hold parts in memory.
func (r *Runner) StartUpload(size int64) (done func()) {
	if size >= 0 && size <= transfer.SmallUpload {
		return func() {}
	}
	r.largeUploads <- struct{}{}
	return func() { <-r.largeUploads }
}

// IsBackedUp reports that so many tasks are queued that [Runner.Go] may block.
func (r *Runner) IsBackedUp() bool { return r.scheduler.IsBackedUp() }

// Wait returns once every queued task has ended.
func (r *Runner) Wait() { r.scheduler.Wait() }

// Each runs a small task for each item, in parallel, and waits for all queued tasks. It starts none once the run is cancelled.
func Each[T any](r *Runner, items []T, task func(T)) { EachAt(r, "", items, task) }

// EachAt is [Each] for a run whose capacity depends on the host.
func EachAt[T any](r *Runner, host string, items []T, task func(T)) {
	for _, item := range items {
		r.GoSized(host, 0, func() {
			if r.ctx.Err() == nil {
				task(item)
			}
		})
	}
	r.Wait()
}

// EachInTurn is [Each], but the items whose names a server may take for one run one after another.
// FTP can check that a name is free only in a step of its own.
func EachInTurn[T any](r *Runner, items []T, name func(T) string, task func(T)) {
	var groups [][]T
	groupOf := map[string]int{}
	for _, item := range items {
		key := naming.FoldLoosely(name(item))
		if _, isKnown := groupOf[key]; !isKnown {
			groupOf[key], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], item)
	}
	Each(r, groups, func(group []T) {
		for _, item := range group {
			task(item)
		}
	})
}

// Report passes a result on to the caller.
func (r *Runner) Report(result transfer.Result) {
	if result.Err != nil {
		r.hasFailed.Store(true)
		if errors.Is(result.Err, r.ctx.Err()) {
			r.hasReportedEnd.Store(true)
		}
	}
	r.results <- result
}

// ReportCancelled reports that the end of the context has left the job at index undone, unless a result has that error already.
func (r *Runner) ReportCancelled(op string, index int) {
	if !r.hasReportedEnd.Load() {
		result := transfer.Failure(op, nil, r.ctx.Err())
		result.Index = index
		r.Report(result)
	}
}

// Abort cancels the run, for an error that every file would get. [context.Cause] returns it.
func (r *Runner) Abort(cause error) { r.cancel(cause) }

// IsStopped reports that a file has failed or that the run is cancelled, so that nothing more may be removed.
func (r *Runner) IsStopped() bool { return r.hasFailed.Load() || r.ctx.Err() != nil }
