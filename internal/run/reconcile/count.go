package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/run"
)

// countDelay is how long a walk may be held up by the copying before the source is listed a second time, to count its files.
const countDelay = 2 * time.Second

// count adds a file that this run is to give a result for to the totals.
func (p *plan) count(f *file) { f.counted = p.counter.Add(p.source.Remote, run.ListedSize(f.info)) }

// completeCount makes the totals known, unless the walk was cancelled or the call has more to list.
func (p *plan) completeCount() {
	if p.ctx.Err() == nil && !p.hasMore {
		p.counter.Complete()
	}
}

// countAhead finds the totals early for a caller who follows the progress. The plan's own walk stays only a few
// thousand files ahead of the copying, so in a large tree it would know them only near the end.
func (p *plan) countAhead() (stop func()) {
	if p.counter == nil || p.hasMore {
		return func() {}
	}
	ctx, cancel := context.WithCancel(p.ctx)
	earlier := p.counter.Found()
	var counting sync.WaitGroup
	counting.Go(func() {
		if p.awaitBacklog(ctx) {
			p.countSource(ctx, earlier)
		}
	})
	return func() {
		cancel()
		counting.Wait()
	}
}

// awaitBacklog returns true once files are being written and the walk has to wait for that, or false if ctx ends.
func (p *plan) awaitBacklog(ctx context.Context) bool {
	for pause.For(ctx, countDelay) == nil {
		if p.copier.names.hasWritten.Load() && p.runner.IsBackedUp() {
			return true
		}
	}
	return false
}

// countSource walks the source, adds its files to total, and has the counter expect that unless some of it could not be listed.
func (p *plan) countSource(ctx context.Context, total run.Total) {
	for e := range walkSide(ctx, p.source, p.options.Selection) {
		if e.Err != nil {
			return
		}
		isLeftOut := e.IsMarker || e.Filtered || e.OutsidePeriod || slices.ContainsFunc(e.Path, tempname.Is)
		if !isLeftOut && !e.Mode.IsDir() && p.inShard(run.PathAtTarget(p.source, p.target, e.Path)) {
			total.Add(run.ListedSize(e.Info))
		}
	}
	if ctx.Err() == nil {
		p.counter.Expect(total)
	}
}
