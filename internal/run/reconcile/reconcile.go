// Package reconcile plans a sync: it turns the listings of two folders into copies and removals.
//
// It may assume that a copy gives a whole version or fails. It may not assume that a
// target keeps times or names, that clocks agree, or that a side stays as it was listed.
package reconcile

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// Job is one sync. Both folders' handles have its options, each with its own login.
type Job struct {
	Source, Target *transfer.Folder
	// StateDir is where runs record which files were equal. It may be empty.
	StateDir string
	// IsWholeMove says that the source's folders and symlinks are to move too, and not just its files.
	IsWholeMove bool
	// Counter, if not nil, is that of a call of which the sync is one part. HasMore says that a later part will add files to it.
	Counter *run.Counter
	HasMore bool
}

// syncer is what all the steps of one sync share. One goroutine walks and plans, and the runner's tasks copy and remove.
type syncer struct {
	ctx            context.Context
	runner         *run.Runner
	options        *options.Options
	source, target *transfer.Folder
	// dryRun says that neither side may be written to, as in a check.
	dryRun bool
	// isWholeMove is as in [Job].
	isWholeMove bool
	// op is how errors call the run.
	op string
	// counter is nil unless the call wants progress reports. hasMore is as in [Job].
	counter *run.Counter
	hasMore bool

	index   *index
	history *history
	overlap *overlapCheck
	// sourceFiles counts those that the filter lets through, whatever their age or shard.
	sourceFiles atomic.Int64
}

// Run does the job, and yields each file's result as it comes. Leaving the loop stops the work.
func Run(ctx context.Context, job Job) iter.Seq[transfer.Result] {
	h := job.Source.Remote
	return run.Results(ctx, h, run.CapacityBetween(job.Source, job.Target), func(ctx context.Context, runner *run.Runner) {
		r := &syncer{
			ctx: ctx, runner: runner, options: h.Options, source: job.Source, target: job.Target,
			dryRun: h.Options.DryRun || h.Options.Check, isWholeMove: job.IsWholeMove,
			counter: cmp.Or(job.Counter, run.NewCounter(h.Options)), hasMore: job.HasMore,
		}
		if r.op = "sync"; r.isWholeMove {
			r.op = "move"
		}
		err := r.reconcile(job.StateDir)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			runner.Report(transfer.Result{Size: -1, Err: fault.Before(r.op, r.target.URL, err)})
		}
	})
}

// reconcile lists the target before the source, so that a file which another run copies
// meanwhile is never taken for one that the source lacks. It removes only once all is copied.
func (r *syncer) reconcile(stateDir string) (err error) {
	if err := checkAbilities(r.ctx, r.op, r.source, r.target); err != nil {
		return err
	}
	if err := run.CheckApart(r.source, r.target, &r.options.Selection); err != nil {
		return err
	}
	r.target.DiscardLeftovers(r.ctx, transfer.Orphaned) // first, since they would keep their folders from being deleted
	if r.index, err = listTarget(r); err != nil {
		return err
	}
	if r.renameSourceFolder() {
		return nil
	}
	r.history, r.overlap = openHistory(r, stateDir), newOverlapCheck(r)
	defer r.history.close()

	p, selection := newPlan(r), &r.options.Selection
	stopCounting := p.countAhead()
	err = p.walk()
	stopCounting()
	p.completeCount()
	takesAllFound := r.options.Shards <= 1 && selection.Period.IsZero()
	r.runner.Wait()
	if err != nil || r.ctx.Err() != nil {
		return err
	}
	err = p.finish()
	isComplete := err == nil && !r.runner.IsStopped()
	findsAll := selection.Filter.IsZero() && selection.Depth == 0
	r.history.coveredAll = isComplete && takesAllFound && findsAll
	leftovers := transfer.NotWorthKeeping
	if r.history.coveredAll {
		leftovers = transfer.AllLeftovers
	}
	r.target.DiscardLeftovers(r.ctx, leftovers)
	return err
}

// submit queues the work on a file of that size.
func (r *syncer) submit(size int64, task func()) {
	r.runner.GoSized("", size, func() {
		if !r.target.IsLocal() {
			defer r.runner.StartUpload(size)()
		}
		if r.ctx.Err() == nil {
			task()
		}
	})
}

// report leaves out the failures that the end of the run caused, since Run reports that once.
func (r *syncer) report(result transfer.Result) {
	if result.Err == nil || r.ctx.Err() == nil {
		r.runner.Report(result)
	}
}

func (r *syncer) fail(u *uri.URL, err error) { r.report(transfer.Failure(r.op, u, err)) }

// reportFile is report for what has become of a file of the source, and ends that file's progress.
func (r *syncer) reportFile(f *file, result transfer.Result) {
	if result.Err == nil || r.ctx.Err() == nil {
		f.counted.End(result)
	}
	r.report(result)
}

func (r *syncer) failFile(f *file, err error) { r.reportFile(f, transfer.Failure(r.op, f.url, err)) }

// resultOf names a download by its source and its path, and an upload by its target.
func (r *syncer) resultOf(f *file, status transfer.Status) (result transfer.Result) {
	if r.target.IsLocal() {
		result = r.target.ResultFor(f.url, f.path, f.isFolder(), status)
	} else {
		result = r.target.Result(f.path, f.isFolder(), status)
	}
	if !f.info.Approximate {
		result.Size = f.info.Size
	}
	return result
}

func (r *syncer) failure(f *file, err error) transfer.Result {
	result := r.resultOf(f, "")
	result.Err = fault.Before(r.op, f.url, err)
	return result
}

// reportSkipped reports an entry that no sync copies. To a check that is a difference, and to a whole move a failure.
func (r *syncer) reportSkipped(f *file) {
	if r.isWholeMove && !tempname.Is(f.info.Name) {
		r.reportFile(f, r.failure(f, transfer.ErrCannotCopy))
		return
	}
	status := transfer.Skipped
	if r.options.Check {
		status = transfer.Missing
	}
	r.reportFile(f, r.resultOf(f, status))
}

func (r *syncer) warn(message string, u *uri.URL) { r.source.Remote.Warn(r.ctx, message, u) }

func (r *syncer) inShard(path []string) bool {
	return r.options.Shards <= 1 || run.InShard(r.options, strings.Join(path, "/"))
}

func errorIf(holds bool, err error) error {
	if holds {
		return err
	}
	return nil
}
