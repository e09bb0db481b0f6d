// Package reconcile makes one folder hold what another holds: it turns two walks into
// copies and removals.
//
// It may assume that a download and an upload each give a whole version or fail. It may not
// assume that a target keeps times or names, that clocks agree, or that a side stays as it was listed.
package reconcile

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/run/schedule"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// Settings say what a sync may do. The public options say what each field means.
type Settings struct {
	Delete, Move, Check bool
	// MaxDelete is nil if the default guard applies.
	MaxDelete *int
}

// Job is one sync.
type Job struct {
	Settings
	Source, Target Side
	// Scope is that of the source.
	Scope *run.Scope
	// StateDir is where runs note which files were equal. It may be empty.
	StateDir string
}

// syncer is a job under way. One goroutine walks and plans, and the scheduler's copy and remove.
type syncer struct {
	job            Job
	ctx            context.Context
	source, target *side
	// dryRun says that neither side may be written to, as in a check.
	dryRun bool

	scheduler *schedule.Scheduler
	// bulky has a token for each upload under way that is not known to be small.
	bulky chan struct{}
	// abort ends the run in one error, which every file would meet.
	abort    context.CancelCauseFunc
	outcomes chan run.Outcome
	failed   atomic.Bool

	index   *index
	history *history
	overlap *overlapCheck
	// sourceFiles counts those that the filter lets through, whatever their age or shard.
	sourceFiles atomic.Int64
}

const outcomesAhead = 256

// Run yields each file's outcome as it comes. Leaving the loop stops the work.
func Run(ctx context.Context, job Job) iter.Seq[run.Outcome] {
	return func(yield func(run.Outcome) bool) {
		ctx, abort := context.WithCancelCause(ctx)
		r := &syncer{job: job, ctx: ctx, dryRun: job.Scope.Download.DryRun, abort: abort, outcomes: make(chan run.Outcome, outcomesAhead)}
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

func (r *syncer) run() {
	defer close(r.outcomes)
	saver := run.NewSaver(r.dryRun)
	defer saver.Close()
	r.source, r.target = newSide(r.job.Source, saver), newSide(r.job.Target, saver)
	r.scheduler = r.job.Scope.Scheduler(r.capacity)
	r.bulky = make(chan struct{}, max(r.job.Scope.Download.MaxSegments, 1))
	err := r.reconcile()
	if err = cmp.Or(context.Cause(r.ctx), err); err != nil {
		r.outcomes <- run.Outcome{Size: -1, Err: fault.Before("sync", r.target.URL, err)}
	}
}

// reconcile lists the target before the source, so that a file which another run copies
// meanwhile is never taken for one that the source lacks. It removes only once all is copied.
func (r *syncer) reconcile() (err error) {
	if err := r.checkAbilities(); err != nil {
		return err
	}
	if err := checkApart(r.source, r.target); err != nil {
		return err
	}
	if r.index, err = r.survey(); err != nil {
		return err
	}
	r.history, r.overlap = openHistory(r), newOverlapCheck(r)
	defer r.history.close()
	p := newPlan(r)
	err = p.walk()
	if scope := r.job.Scope; scope.Shards <= 1 && scope.Selection.Period.IsZero() { // or the count is of more than will be done
		scope.Download.Logger.InfoContext(r.ctx, notice.Counted, "files", r.sourceFiles.Load())
	}
	r.scheduler.Wait()
	if err != nil || r.ctx.Err() != nil {
		return err
	}
	err = p.finish()
	if err == nil && !r.failed.Load() && r.ctx.Err() == nil {
		r.history.coveredAll = r.job.Scope.Shards <= 1 && r.selectsAll()
	}
	return err
}

// finish does what had to wait until the source was walked and its files were copied.
func (p *plan) finish() (err error) {
	p.copier.releaseHeld() // a task may have added one just after the walk ended
	p.resolveBlocked()
	p.copier.resolveNames()
	foundNone := p.sourceFiles.Load() == 0 && !p.failed.Load()
	switch {
	case p.job.Move:
		p.copier.removeSources()
		p.reportVanished()
	case p.job.Delete && !p.job.Check:
		err = p.prune()
	case foundNone && !p.job.Delete && len(p.job.Scope.Selection.Filter.Include) > 0:
		return fault.Before("sync", p.source.URL, walk.ErrNoMatch)
	case p.job.Check:
		p.reportExtras()
	}
	p.copier.makeEmptyFolders()
	return err
}

// capacity counts both ends of a copy, which takes a connection at each.
func (r *syncer) capacity(string) int {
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

// smallUpload is the size up to which uploads may be as many as a store allows. Each is held in memory.
const smallUpload = 256 << 10

// submit queues the work on a file of that size.
func (r *syncer) submit(size int64, task func()) {
	r.scheduler.Submit("", func() (small bool) {
		if !r.target.isLocal() && (size < 0 || size > smallUpload) {
			r.bulky <- struct{}{}
			defer func() { <-r.bulky }()
		}
		if r.ctx.Err() == nil {
			task()
		}
		return size < run.SmallFile
	})
}

// forEach runs a small task for each item, in parallel, and waits for them all.
func forEach[T any](r *syncer, items []T, task func(T)) {
	for _, item := range items {
		r.submit(0, func() { task(item) })
	}
	r.scheduler.Wait()
}

// report leaves out the failures that the end of the run caused, since that is told once.
func (r *syncer) report(outcome run.Outcome) {
	if outcome.Err != nil {
		r.failed.Store(true)
	}
	if outcome.Err == nil || r.ctx.Err() == nil {
		r.outcomes <- outcome
	}
}

func (r *syncer) fail(u *uri.URL, err error) {
	r.report(run.Outcome{URL: u.Redacted(), Size: -1, Err: fault.Before("sync", u, err)})
}

// outcome names a download by its source and its path, and an upload by its target.
func (r *syncer) outcome(f *file, status download.Status) run.Outcome {
	outcome := r.target.outcome(f.path, f.isFolder(), status)
	if r.target.isLocal() {
		outcome.URL = f.url.Redacted()
	}
	if !f.info.Approximate {
		outcome.Size = f.info.Size
	}
	return outcome
}

func (r *syncer) failure(f *file, err error) run.Outcome {
	outcome := r.outcome(f, "")
	outcome.Err = fault.Before("sync", f.url, err)
	return outcome
}

// isStopped reports that nothing more may be removed from the target.
func (r *syncer) isStopped() bool { return r.failed.Load() || r.ctx.Err() != nil }

func (r *syncer) warn(message string, u *uri.URL) {
	r.job.Scope.Download.Logger.WarnContext(r.ctx, message, "url", u.Redacted())
}

func (r *syncer) inShard(path []string) bool {
	s := r.job.Scope
	return s.Shards <= 1 || naming.Shard(strings.Join(path, "/"), s.Shards) == s.Shard
}

func (r *syncer) selectsAll() bool {
	s := r.job.Scope.Selection
	return s.Filter.IsZero() && s.Period.IsZero() && s.Depth == 0
}

// entersFolder reports that the depth leaves room for what a folder at path holds.
func (r *syncer) entersFolder(path []string) bool {
	depth := r.job.Scope.Selection.Depth
	return depth == 0 || len(path) < depth
}

// selectsEmptyFolders reports that a folder counts for itself, and not just for its files.
func (r *syncer) selectsEmptyFolders() bool {
	s := r.job.Scope.Selection
	return len(s.Filter.Include) == 0 && s.Period.IsZero()
}

func errorIf(holds bool, err error) error {
	if holds {
		return err
	}
	return nil
}
