// Package pin plans the two commands that hold files to their checksums: it fills a lock file, and verifies a folder.
// Each is a batch with an action of its own.
//
// It may assume that the batch gives each name to one job.
package pin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
)

// fileAction does one file, and fills in its result, which has the file's URL and path already.
type fileAction func(context.Context, *transfer.Item, *transfer.Result) error

// actionOf returns the batch's action that applies do to each file.
func actionOf(op string, do fileAction) batch.Action {
	return batch.Action{Op: op, Do: func(ctx context.Context, item *transfer.Item) transfer.Result {
		source := item.Source
		result := transfer.Result{Index: source.Index, URL: source.URL.Redacted(), Path: item.Target.LocalPath(item.Path), Size: -1}
		err := do(ctx, item, &result)
		result.Err = fault.Before(op, source.URL, err)
		return result
	}}
}

// runAll applies action to each file of the jobs. Each failure names the action, and the file's URL or else its path.
func runAll(ctx context.Context, h remote.Handle, action batch.Action, jobs iter.Seq[batch.Job]) iter.Seq[transfer.Result] {
	return func(yield func(transfer.Result) bool) {
		for result := range batch.All(ctx, h, action, jobs) {
			if strings.HasPrefix(result.URL, noURL) {
				result.URL = ""
			}
			if failure, ok := errors.AsType[*fault.Failure](result.Err); ok {
				result.Err = &fault.Failure{Op: action.Op, URL: cmp.Or(result.URL, result.Path), Attempts: failure.Attempts, Err: failure.Err}
			}
			if !yield(result) {
				return
			}
		}
	}
}

// Lock pins each job's file in the lock file at path, and writes that once all have succeeded. If jobs is nil, they are the file's own pins.
func Lock(ctx context.Context, h remote.Handle, path string, jobs iter.Seq[batch.Job]) iter.Seq[transfer.Result] {
	return func(yield func(transfer.Result) bool) {
		lock, err := readLock(path)
		if err == nil && jobs == nil {
			jobs, err = lock.storedJobs(h)
		}
		if err == nil {
			isComplete := lock.pinAll(ctx, h, jobs, yield)
			if isComplete && !h.Options.DryRun {
				err = lock.write(ctx)
			}
		}
		if err != nil {
			result := transfer.Failure("lock", nil, err)
			result.Path = path
			yield(result)
		}
	}
}

// pinAll yields the result for each file, and reports whether all succeeded and the caller took them all.
func (l *lockFile) pinAll(ctx context.Context, h remote.Handle, jobs iter.Seq[batch.Job], yield func(transfer.Result) bool) (isComplete bool) {
	isComplete = true
	for result := range runAll(ctx, h, actionOf("lock", l.pin), l.notingFolders(h, jobs)) {
		if isComplete = isComplete && result.Err == nil; !yield(result) {
			return false
		}
	}
	if !isComplete || !h.Options.Renew {
		return isComplete
	}
	// A pin below the run's folders that the run did not find may be gone, or only left out by a filter.
	plain := h.Changed(func(o *options.Options) {
		o.Selection, o.Checks, o.Locked = walk.Selection{}, checksum.Checks{}, false
		o.Progress = nil // the totals have been reached, and these are not the call's files
	})
	for result := range runAll(ctx, plain, actionOf("lock", l.checkExists), jobsOf(h, l.unvisited())) {
		if result.Err == nil {
			continue
		}
		if isComplete = false; !yield(result) {
			break
		}
	}
	return isComplete
}

func (l *lockFile) storedJobs(h remote.Handle) (iter.Seq[batch.Job], error) {
	if len(l.stored) == 0 {
		return nil, fault.New(fs.ErrNotExist, "%s has no pins", l.path)
	}
	return jobsOf(h, l.stored.inOrder()), nil
}

// jobsOf returns a job for each pin. It leaves out their checks, since the lock knows those and may renew them.
func jobsOf(h remote.Handle, pins []*urllist.Entry) iter.Seq[batch.Job] {
	return func(yield func(batch.Job) bool) {
		for _, p := range pins {
			url := sourceOf(p)
			if !yield(batch.JobOf(h.Client, urllist.Entry{Line: p.Line, URL: url, AsKey: url, Dir: p.Dir, Out: p.Out, Fallbacks: p.Fallbacks}, nil)) {
				return
			}
		}
	}
}

// notingFolders passes jobs on, and records each folder that they expand.
func (l *lockFile) notingFolders(h remote.Handle, jobs iter.Seq[batch.Job]) iter.Seq[batch.Job] {
	return func(yield func(batch.Job) bool) {
		for job := range jobs {
			if selection := cmp.Or(job.Own, &h).Options.Selection; selection.Expands() {
				if u, err := h.Parse(job.URL); err == nil {
					l.addFolder(u, selection)
				}
			}
			if !yield(job) {
				return
			}
		}
	}
}
