package walk

import (
	"context"
	"slices"
	"sync"
)

const (
	// maxAhead is how many entries may wait, listed, for the walk to reach them, before no more folders are listed early.
	maxAhead = 2048
	// On a server that takes many requests, each folder of up to smallFolder files makes room for widening more listings at once.
	smallFolder, widening, maxWidth = 128, 4, 64
)

// readAhead lists the folders of one walk in parallel, in the walk's order and ahead of it. It goes on
// into a listed folder's subfolders at once, so a deep tree does not cost a round trip for each parent.
type readAhead struct {
	walker *Walker
	ctx    context.Context
	ended  sync.WaitGroup

	// mu guards the rest, and whether a folder is started.
	mu sync.Mutex
	// found has the folders that may be listed early, the first of the walk last.
	found []*folder
	// started has those that wait for a worker. busy counts them, and those that are being listed.
	started       []*folder
	hasStarted    sync.Cond
	busy, workers int
	// held counts the entries that are listed, and not yet visited.
	held int
	// width is how many folders may be listed at once.
	width     int
	isStopped bool
}

func newReadAhead(ctx context.Context, w *Walker) *readAhead {
	r := &readAhead{walker: w, ctx: ctx, width: w.Parallel}
	r.hasStarted.L = &r.mu
	return r
}

// await returns once the last folder of the walk's stack is listed. It starts the few before it too, however much is held.
func (r *readAhead) await(stack []*folder) {
	r.mu.Lock()
	for _, f := range slices.Backward(stack[max(0, len(stack)-r.walker.Parallel):]) {
		if isNeeded := f == stack[len(stack)-1]; isNeeded || r.busy < r.walker.Parallel {
			r.start(f)
		}
	}
	r.mu.Unlock()
	<-stack[len(stack)-1].listed
}

// visited makes room for more, now that f's entries are yielded. The subfolders of a paged listing are known only then.
func (r *readAhead) visited(f *folder, wasPaged bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held -= f.held; wasPaged {
		r.add(f.below)
	}
	r.fill()
}

// stop waits for the listings that are under way.
func (r *readAhead) stop() {
	r.mu.Lock()
	r.isStopped = true
	r.hasStarted.Broadcast()
	r.mu.Unlock()
	r.ended.Wait()
}

// add notes the subfolders of one folder.
func (r *readAhead) add(below []*folder) {
	if len(below) == 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(r.found, below[0], func(a, b *folder) int { return slices.Compare(b.Path, a.Path) })
	r.found = slices.Insert(r.found, at, below...)
	slices.Reverse(r.found[at : at+len(below)])
}

// fill starts as many folders as there is room for, and forgets those that await has started.
func (r *readAhead) fill() {
	for last := len(r.found) - 1; last >= 0; last-- {
		f := r.found[last]
		if hasRoom := r.busy < r.width && r.held < maxAhead; !hasRoom && f.listed == nil {
			return
		}
		r.found[last], r.found = nil, r.found[:last]
		r.start(f)
	}
}

// adjustWidth lists more folders at once while they prove small. Large ones would take too much memory.
func (r *readAhead) adjustWidth(listed *folder) {
	switch {
	case listed.held > smallFolder:
		r.width = r.walker.Parallel
	case len(listed.below) == 0 && r.width < maxWidth && r.walker.Remote.Traits(listed.URL).ManyConnections:
		r.width += widening
	}
}

func (r *readAhead) start(f *folder) {
	if f.listed != nil || r.isStopped {
		return
	}
	f.listed, r.started = make(chan struct{}), append(r.started, f)
	if r.busy++; r.busy <= r.workers {
		r.hasStarted.Signal()
		return
	}
	r.workers++
	r.ended.Go(r.work)
}

// work lists one folder after another, which saves growing a new stack for each.
func (r *readAhead) work() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.isStopped {
		if len(r.started) == 0 {
			r.hasStarted.Wait()
			continue
		}
		f := r.started[0]
		r.started[0], r.started = nil, r.started[1:]
		r.mu.Unlock()
		r.walker.read(r.ctx, f)
		r.mu.Lock()
		if f.held = 1 + len(f.entries); f.firstPage != nil {
			f.held += len(f.firstPage.Entries)
		}
		r.busy, r.held = r.busy-1, r.held+f.held
		r.adjustWidth(f)
		r.add(f.below)
		close(f.listed)
		r.fill()
	}
}
