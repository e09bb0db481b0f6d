// Package reconcile makes one folder equal to another: it turns two walks into
// copies and removals.
//
// It keeps nothing from one run to the next. It may assume that a download and an upload
// each give a whole version or fail, but not that a target keeps times.
package reconcile

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/batch/naming"
	"github.com/fetch/fetch/internal/batch/schedule"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/uri"
)

// Settings say what a sync may do. The public options say what each field means.
type Settings struct {
	Delete, Move, Check bool
	// MaxDelete is nil if there is no limit.
	MaxDelete *int
}

// Job is one sync.
type Job struct {
	Settings
	Source, Target Side
	// Scope is that of the source.
	Scope *batch.Scope
}

// run is a job under way. One goroutine walks and plans, and the scheduler's copy and remove.
type run struct {
	job            Job
	ctx            context.Context
	source, target Side
	// dryRun says that nothing may be written, as in a check.
	dryRun bool

	scheduler *schedule.Scheduler
	// bulky has a token for each upload under way that is not known to be slight.
	bulky chan struct{}
	// tasks counts those that are queued, running or put off.
	tasks sync.WaitGroup
	// abort ends the run in one error, which every file would meet.
	abort    context.CancelCauseFunc
	outcomes chan batch.Outcome
	failed   atomic.Bool

	copier *copier
	index  *index
	// sourceFiles counts those that the filter lets through, whatever their age or shard.
	sourceFiles atomic.Int64
}

const outcomesAhead = 256

// Run yields each file's outcome as it comes. Leaving the loop stops the work.
func Run(ctx context.Context, job Job) iter.Seq[batch.Outcome] {
	return func(yield func(batch.Outcome) bool) {
		ctx, abort := context.WithCancelCause(ctx)
		r := &run{
			job: job, ctx: ctx, source: job.Source, target: job.Target, dryRun: job.Scope.Download.DryRun,
			abort: abort, outcomes: make(chan batch.Outcome, outcomesAhead),
		}
		go r.run()
		defer func() {
			abort(nil)
			for range r.outcomes { // the transfers clear up as they end
			}
		}()
		for outcome := range r.outcomes {
			if !yield(outcome) {
				return
			}
		}
	}
}

func (r *run) run() {
	defer close(r.outcomes)
	r.scheduler = r.job.Scope.Scheduler(r.capacity)
	r.bulky = make(chan struct{}, max(r.job.Scope.Download.MaxSegments, 1))
	r.copier = newCopier(r)
	defer r.copier.close()
	err := r.reconcile()
	if err = cmp.Or(context.Cause(r.ctx), err); err != nil {
		r.outcomes <- batch.Outcome{Size: -1, Err: fault.Before("sync", r.target.URL, err)}
	}
}

// reconcile lists the target before the source, so that a file which another run
// copies meanwhile is never taken for one that the source lacks.
func (r *run) reconcile() (err error) {
	if err := cmp.Or(r.checkAbilities(), checkApart(r.source, r.target)); err != nil {
		return err
	}
	r.index, err = r.survey()
	if err != nil {
		return err
	}
	r.copier.apart.suspects = r.suspectsIn(r.index)
	p := newPlan(r)
	err = p.walk()
	if scope := r.job.Scope; scope.Shards <= 1 && scope.Selection.Period.IsZero() { // or the count is of more than will be done
		scope.Download.Logger.InfoContext(r.ctx, notice.Counted, "files", r.sourceFiles.Load())
	}
	r.tasks.Wait()
	if err != nil || r.ctx.Err() != nil {
		return err
	}
	p.copyHeld()
	foundNone := r.sourceFiles.Load() == 0 && !r.failed.Load()
	switch {
	case foundNone && len(r.job.Scope.Selection.Filter.Include) > 0 && !r.job.Move && !r.job.Delete:
		return fault.Before("sync", r.source.URL, tree.ErrNoMatch)
	case r.job.Check:
		r.reportExtras()
	case r.job.Delete:
		return r.prune(p)
	}
	return nil
}

// capacity counts both ends of a copy, which takes a connection at each.
func (r *run) capacity(string) int {
	capacity := r.job.Scope.Remote.Capacity
	from, to := r.source.URL.Origin(), r.target.URL.Origin()
	switch {
	case r.target.isLocal():
		return capacity(from)
	case r.source.isLocal():
		return capacity(to)
	case from == to:
		return max(capacity(from)/2, 1)
	}
	return min(capacity(from), capacity(to))
}

// slightUpload is the size up to which uploads may be as many as a store allows. Each is held in memory.
const slightUpload = 256 << 10

// submit queues the work on a file of that size.
func (r *run) submit(size int64, task func()) {
	r.tasks.Add(1)
	r.scheduler.Submit("", func() (small bool) {
		defer r.tasks.Done()
		if !r.target.isLocal() && (size < 0 || size > slightUpload) {
			r.bulky <- struct{}{}
			defer func() { <-r.bulky }()
		}
		if r.ctx.Err() == nil {
			task()
		}
		return size < batch.SmallFile
	})
}

// submitAt is submit for work that must wait, and should hold no place meanwhile.
func (r *run) submitAt(when time.Time, task func()) {
	r.tasks.Go(func() {
		if pause.For(r.ctx, time.Until(when)) == nil {
			r.submit(0, task)
		}
	})
}

// report leaves out the failures that the end of the run caused, since that is told once.
func (r *run) report(outcome batch.Outcome) {
	if outcome.Err != nil {
		r.failed.Store(true)
	}
	if outcome.Err == nil || r.ctx.Err() == nil {
		r.outcomes <- outcome
	}
}

func (r *run) fail(u *uri.URL, err error) {
	r.report(batch.Outcome{URL: u.Redacted(), Size: -1, Err: fault.Before("sync", u, err)})
}

func (r *run) inShard(path []string) bool {
	s := r.job.Scope
	return s.Shards <= 1 || naming.Shard(strings.Join(path, "/"), s.Shards) == s.Shard
}

// entersFolder reports that the depth leaves room for what a folder at path holds.
func (r *run) entersFolder(path []string) bool {
	depth := r.job.Scope.Selection.Depth
	return depth == 0 || len(path) < depth
}

// ownsEmptyFolder reports that a folder at path counts for itself, and not just for its files.
func (r *run) ownsEmptyFolder(path []string) bool {
	s := r.job.Scope.Selection
	return len(s.Filter.Include) == 0 && s.Period.IsZero() && r.inShard(path)
}
