package remove

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxBatches is how many batches are queued or in flight. It bounds the memory, and the time between listing a file and removing it.
	maxBatches = 8
	// maxConfirmed is the size of a batch whose files are each confirmed first, so that the first answer is still fresh after the last.
	maxConfirmed = 100
)

// File is a file or symlink to remove.
type File struct {
	Path []string
	// Listed describes it. IfUnchanged says that it stays, with [schemes.ErrChanged], if it has been rewritten since.
	Listed      schemes.Info
	IfUnchanged bool
	// Confirm, if not nil, is asked just before the removal, and may keep the file.
	Confirm func() bool
	// Done gets the result of the removal. It is not called for a file that was kept or not tried.
	Done func(error)
}

// Queue removes files from one folder on a runner: in batches where the server has them, and otherwise one by one, in parallel.
// One goroutine adds the files, and must call Wait. Their functions are called concurrently.
type Queue struct {
	// IsFresh says that the files were listed just now, so that a server need not be asked again what each one is.
	IsFresh bool
	// IsStopped, if not nil, reports that nothing more may be removed, though it was confirmed.
	IsStopped func() bool

	ctx    context.Context
	runner *run.Runner
	folder *transfer.Folder

	// batchSize is 0 if the folder has no batches.
	batchSize int
	batch     []File
	// batches has a token for each batch, and requests for each file that a batch is asking about alone.
	batches, requests chan struct{}
	// confirming is held while a batch's files are confirmed.
	confirming     sync.Mutex
	refusesBatches atomic.Bool
}

// NewQueue returns an empty queue. In a dry run it removes nothing, and each file that would go is done with no error.
func NewQueue(ctx context.Context, runner *run.Runner, folder *transfer.Folder) *Queue {
	q := &Queue{ctx: ctx, runner: runner, folder: folder}
	if h := folder.Remote; !folder.IsLocal() && !h.Options.DryRun {
		q.batchSize, q.batches = h.Transfer(folder.URL).MaxRemovals(), make(chan struct{}, maxBatches)
		q.requests = make(chan struct{}, cmp.Or(h.Options.Jobs, h.Dispatcher.Hosts.Capacity(h.Server(folder.URL))))
	}
	return q
}

// Add queues a file, and blocks while too many are queued.
func (q *Queue) Add(f File) {
	if q.batchSize == 0 {
		q.addAlone(f)
		return
	}
	q.batch = append(q.batch, f)
	if size := len(q.batch); size == q.batchSize || f.Confirm != nil && size >= maxConfirmed {
		q.sendBatch()
	}
}

func (q *Queue) addAlone(f File) {
	q.runner.Go(q.folder.Remote.Server(q.folder.URL), func() int64 {
		if q.mayGo(f) {
			f.Done(q.remove(f))
		}
		return 0
	})
}

// Wait returns once every file that was added is dealt with, and the runner is idle.
func (q *Queue) Wait() {
	q.sendBatch()
	q.runner.Wait()
}

func (q *Queue) isStopped() bool { return q.ctx.Err() != nil || q.IsStopped != nil && q.IsStopped() }

func (q *Queue) mayGo(f File) bool { return !q.isStopped() && (f.Confirm == nil || f.Confirm()) }

// remove removes one file with requests of its own.
func (q *Queue) remove(f File) error {
	switch {
	case q.folder.Remote.Options.DryRun:
		return nil
	case q.folder.IsLocal():
		return q.removeLocal(f)
	case q.IsFresh, f.IfUnchanged:
		file := q.transferOf(f)
		return file.Failure("remove", file.RemoveListed(q.ctx, f.Listed, f.IfUnchanged))
	}
	return q.folder.Remove(q.ctx, f.Path, false)
}

func (q *Queue) removeLocal(f File) error {
	if f.IfUnchanged {
		now, err := q.folder.Stat(q.ctx, f.Path)
		if err == nil && (now.Version != f.Listed.Version || !now.ModTime.Equal(f.Listed.ModTime)) {
			err = fault.ErrReplaced
		}
		if err != nil {
			return q.transferOf(f).Failure("remove", err)
		}
	}
	return q.folder.Remove(q.ctx, f.Path, false)
}

func (q *Queue) transferOf(f File) *stream.Source {
	return q.folder.Remote.Transfer(q.folder.URL.Join(f.Path...))
}

func (q *Queue) sendBatch() {
	files := q.batch
	if q.batch = nil; len(files) == 0 {
		return
	}
	q.batches <- struct{}{}
	q.runner.Go(q.folder.Remote.Server(q.folder.URL), func() int64 {
		defer func() { <-q.batches }()
		if files = q.confirmed(files); !q.isStopped() {
			q.removeBatch(files)
		}
		return 0
	})
}

// confirmed returns those of a batch's files that may go.
func (q *Queue) confirmed(files []File) (mayGo []File) {
	if !slices.ContainsFunc(files, func(f File) bool { return f.Confirm != nil }) {
		return files
	}
	q.confirming.Lock()
	defer q.confirming.Unlock()
	answers := make([]bool, len(files))
	q.inParallel(len(files), func(i int) { answers[i] = q.mayGo(files[i]) })
	for i, f := range files {
		if answers[i] {
			mayGo = append(mayGo, f)
		}
	}
	return mayGo
}

// removeBatch asks for all the files at once, and then for each one that this left open.
func (q *Queue) removeBatch(files []File) {
	var open []func()
	for i, err := range q.ask(files) {
		switch f := files[i]; {
		case errors.Is(err, schemes.ErrUnconfirmed):
			open = append(open, func() { f.Done(q.removeUnconfirmed(f)) })
		case errors.Is(err, errors.ErrUnsupported), f.Listed.Mode.IsDir() && !isGone(err):
			open = append(open, func() {
				if q.mayGo(f) {
					f.Done(q.remove(f))
				}
			})
		case err != nil:
			f.Done(q.transferOf(f).Failure("remove", err))
		default:
			f.Done(nil)
		}
	}
	q.inParallel(len(open), func(i int) { open[i]() })
}

// ask sends one batch, and returns an error or nil for each file.
func (q *Queue) ask(files []File) []error {
	if len(files) == 0 || q.refusesBatches.Load() {
		return slices.Repeat([]error{errors.ErrUnsupported}, len(files))
	}
	removals := make([]schemes.Removal, len(files))
	for i, f := range files {
		if removals[i].URL = q.folder.URL.Join(f.Path...); f.IfUnchanged {
			removals[i].IfUnchanged = &files[i].Listed
		}
	}
	errs, isRefused := q.folder.Remote.Transfer(q.folder.URL).RemoveBatch(q.ctx, removals)
	if isRefused {
		q.refusesBatches.Store(true)
	}
	return errs
}

// removeUnconfirmed removes a file that a batch may have removed already, unless another has taken its name since.
func (q *Queue) removeUnconfirmed(f File) error {
	f.IfUnchanged = true
	if err := q.remove(f); !isGone(err) {
		return err
	}
	return nil
}

// inParallel calls work for 0 to n-1, and waits. A task cannot wait for other tasks of the runner.
func (q *Queue) inParallel(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		q.requests <- struct{}{}
		all.Go(func() {
			defer func() { <-q.requests }()
			work(i)
		})
	}
	all.Wait()
}

// isGone reports that a removal left nothing of the expected kind under the name.
func isGone(err error) bool { return err == nil || fault.IsAny(err, fs.ErrNotExist, schemes.ErrNotDir) }

// EmptyFolders removes those of the folders at paths that are empty, the deepest first, so that one which held only
// such folders goes too. It calls failed, concurrently, for each that it cannot remove. One that is not empty, or not
// there, is no failure. In an object store it removes the folders' markers that end in a slash. A dry run does nothing.
func EmptyFolders(ctx context.Context, runner *run.Runner, folder *transfer.Folder, paths [][]string, failed func(path []string, err error)) {
	if folder.Remote.Options.DryRun {
		return
	}
	done := func(path []string, err error) {
		if !isGone(err) && !errors.Is(err, fs.ErrExist) {
			failed(path, err)
		}
	}
	q := NewQueue(ctx, runner, folder)
	q.IsFresh = true
	for _, level := range DeepestFirst(paths, func(path []string) int { return len(path) }) {
		if !folder.IsStore() || q.batchSize == 0 {
			run.EachAt(runner, folder.Remote.Server(folder.URL), level, func(path []string) { done(path, folder.Remove(ctx, path, true)) })
			continue
		}
		for _, path := range level {
			marker := append(slices.Clip(path), "")
			q.Add(File{Path: marker, Listed: schemes.Info{Size: -1, Mode: fs.ModeDir}, Done: func(err error) { done(path, err) }})
		}
		q.Wait()
	}
}

// DeepestFirst groups items by their depth, in the order in which folders must be removed.
func DeepestFirst[T any](items []T, depthOf func(T) int) (levels [][]T) {
	byDepth := map[int][]T{}
	for _, item := range items {
		byDepth[depthOf(item)] = append(byDepth[depthOf(item)], item)
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		levels = append(levels, byDepth[depth])
	}
	return levels
}
