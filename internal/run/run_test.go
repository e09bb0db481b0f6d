package run_test

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/transfer"
)

func results(ctx context.Context, plan func(context.Context, *run.Runner)) iter.Seq[transfer.Result] {
	return run.Results(ctx, remotetest.Handle(nil, options.Options{}), func(string) int { return 2 }, plan)
}

func TestTasksRunWithinTheCapacityAndAreWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		got := slices.Collect(results(t.Context(), func(_ context.Context, r *run.Runner) {
			for range 6 {
				r.Go("host", func() int64 {
					time.Sleep(time.Second)
					r.Report(transfer.Result{})
					return 0
				})
			}
		}))
		if len(got) != 6 || time.Since(began) != 3*time.Second {
			t.Errorf("got %d results after %s", len(got), time.Since(began))
		}
	})
}

func TestLeavingTheLoopCancelsAndWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hasCleanedUp, hasStartedLate bool
		for range results(t.Context(), func(ctx context.Context, r *run.Runner) {
			r.Report(transfer.Result{})
			<-ctx.Done()
			run.Each(r, []int{1}, func(int) { hasStartedLate = true })
			time.Sleep(time.Second)
			hasCleanedUp = true
		}) {
			break
		}
		if !hasCleanedUp || hasStartedLate {
			t.Errorf("cleaned up: %t; started a task: %t", hasCleanedUp, hasStartedLate)
		}
	})
}

func TestAFailureStopsRemovalsAndACancellationIsReportedOnce(t *testing.T) {
	got := slices.Collect(results(t.Context(), func(_ context.Context, r *run.Runner) {
		if r.Report(transfer.Result{}); r.IsStopped() {
			t.Error("stopped by a success")
		}
		if r.Report(transfer.Result{Err: fs.ErrNotExist}); !r.IsStopped() {
			t.Error("not stopped by a failure")
		}
		r.Abort(nil)
		r.ReportCancelled("download", 7)
		r.ReportCancelled("download", 8)
	}))
	if len(got) != 3 || got[2].Index != 7 || !errors.Is(got[2].Err, context.Canceled) {
		t.Errorf("got %v", got)
	}
}
