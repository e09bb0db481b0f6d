// Package remove plans the removal of files, folders and the matches of patterns. Its [Queue] and [EmptyFolders]
// also serve the other planners that remove.
//
// It may not assume that a listing is complete, or that a name still holds what was listed.
package remove

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Argument is what the caller named: a URL or, if that is nil, a local path.
type Argument struct {
	URL  *uri.URL
	Path string
}

// remover is what all the steps of one removal share. One goroutine lists and chooses, and the runner's tasks remove.
type remover struct {
	ctx     context.Context
	runner  *run.Runner
	handle  remote.Handle
	options *options.Options

	protected run.ProtectedFiles
	// queued counts the files that have been handed over for removal.
	queued      int
	zoneWarning sync.Once
}

// All removes what the arguments stand for, and yields each file's result as it comes. Leaving the loop stops the work.
func All(ctx context.Context, h remote.Handle, args []Argument) iter.Seq[transfer.Result] {
	return run.Results(ctx, h, h.Dispatcher.Hosts.Capacity, func(ctx context.Context, runner *run.Runner) {
		r := &remover{ctx: ctx, runner: runner, handle: h, options: h.Options, protected: run.Protect(h.Options.Protected)}
		if targets := r.findAll(args); r.mayStart(targets) {
			r.removeAll(targets)
		}
		if ctx.Err() != nil {
			runner.ReportCancelled("remove", 0)
		}
	})
}

// findAll finds out what each argument is. It reports those that are nothing to remove, and leaves them and any repeats out.
func (r *remover) findAll(args []Argument) (targets []*target) {
	seen := map[string]bool{}
	for index, arg := range args {
		t, err := r.parse(index, arg)
		if err != nil {
			t.fail(arg.URL, err)
		} else if key := t.key(); !seen[key] {
			targets, seen[key] = append(targets, t), true
		}
	}
	for _, t := range targets {
		r.runner.Go(t.folder.Remote.Server(t.folder.URL), func() int64 {
			if t.findErr = t.find(); t.findErr != nil {
				t.fail(t.url(), t.findErr)
			}
			return 0
		})
	}
	r.runner.Wait()
	if r.options.MaxDelete != nil && slices.ContainsFunc(targets, (*target).mayHideFiles) {
		return nil
	}
	return r.withoutNested(slices.DeleteFunc(targets, func(t *target) bool { return t.findErr != nil }))
}

// withoutNested leaves out the targets that go with a whole folder among the others, so that no file is counted twice.
func (r *remover) withoutNested(targets []*target) []*target {
	if !run.TakesAll(&r.options.Selection) {
		return targets
	}
	isWhole := map[string]bool{}
	for _, t := range targets {
		if t.file == nil && t.pattern == nil {
			isWhole[t.folder.URL.String()] = true
		}
	}
	return slices.DeleteFunc(targets, func(t *target) bool {
		above := strings.TrimSuffix(t.folder.URL.String(), "/")
		for end := strings.LastIndexByte(above, '/'); end >= 0; end = strings.LastIndexByte(above[:end], '/') {
			if isWhole[above[:end+1]] {
				return true
			}
		}
		return false
	})
}

// mayHideFiles reports that the server has not said what the target is, so that no count of the files is complete.
func (t *target) mayHideFiles() bool {
	return t.findErr != nil && !fault.IsAny(t.findErr, fs.ErrNotExist, fs.ErrInvalid, schemes.ErrIsDir, schemes.ErrNotDir)
}

// mayStart applies the guard on roots and the limit on deletions to all the targets, and reports what forbids the run.
// It lists only if it must, and keeps no names: the removal lists again.
func (r *remover) mayStart(targets []*target) bool {
	limit, files := r.options.MaxDelete, 0
	excludeMayAllow := len(r.options.Selection.Filter.Exclude) > 0 && !r.options.GuardsRoots
	for _, t := range targets {
		isGuarded := t.takesWholeRoot() && (limit == nil || r.options.GuardsRoots)
		var found tally
		if limit != nil && !isGuarded || isGuarded && excludeMayAllow {
			found = t.count()
		}
		switch files += found.files; {
		case found.err != nil:
			t.fail(found.errURL, fault.New(found.err, "%w; the files cannot be counted, so nothing was deleted", fault.Cause(found.err)))
			return false
		case isGuarded && found.excluded == 0:
			t.fail(t.url(), errWholeRoot)
			return false
		}
	}
	if limit != nil && files > *limit {
		err := fault.New(fault.ErrBlocked, "%d files would go, which is over the limit of %d, so nothing was deleted", files, *limit)
		r.runner.Report(transfer.Failure("remove", nil, fault.Mark(fault.LimitDeletions, err)))
		return false
	}
	return true
}

// tally is what a target's listing holds.
type tally struct {
	files, excluded int
	// err is the first failure that may hide files, and errURL what it is about.
	err    error
	errURL *uri.URL
}

func (t *target) count() (found tally) {
	for e := range t.entries() {
		switch {
		case e.verdict == unlisted && !errors.Is(e.Err, fs.ErrNotExist):
			return tally{err: fault.Cause(e.Err), errURL: e.URL}
		case e.verdict == excluded:
			found.excluded++
		case e.verdict == chosen && !e.Mode.IsDir():
			found.files++
		}
	}
	return found
}

// removeAll removes the named files together, and then one folder after another.
func (r *remover) removeAll(targets []*target) {
	for _, t := range targets {
		if t.file != nil {
			t.removeFile()
		}
	}
	r.runner.Wait()
	for _, t := range targets {
		if t.file == nil && r.ctx.Err() == nil {
			newTree(t).remove()
		}
	}
}

// removeFile queues the removal of a target that is no folder.
func (t *target) removeFile() {
	for e := range t.entries() {
		switch {
		case e.Err != nil:
			t.fail(t.url(), e.Err)
		case e.verdict != chosen:
			t.report(t.holder.Result(t.path, false, transfer.Skipped))
		case t.admit():
			q := NewQueue(t.ctx, t.runner, t.holder)
			q.IsFresh = t.holder.IsStore() && !t.isUndescribed
			q.addAlone(t.fileAt(t.path, e.Info, func(err error) {
				t.disk.Close()
				t.report(t.resultOf(t.holder, t.path, e.Info, err))
			}))
		}
	}
}

// admit counts one more file to remove. If files have arrived since the count and it would be over the limit, it reports that, once.
func (t *target) admit() bool {
	t.queued++
	limit := t.options.MaxDelete
	if limit != nil && t.queued == *limit+1 {
		t.fail(t.url(), fault.New(fault.Mark(fault.LimitDeletions, fault.ErrBlocked), "files have arrived since they were counted; no more than the limit of %d were deleted", *limit))
	}
	return limit == nil || t.queued <= *limit
}

// fileAt returns the file to queue. One that was chosen by its age may go only as it was listed.
func (t *target) fileAt(path []string, listed schemes.Info, done func(error)) File {
	listed.URL = nil // a batch holds many
	return File{Path: path, Listed: listed, IfUnchanged: !t.options.Selection.Period.IsZero(), Done: done}
}

// resultOf returns the result of a file whose removal ended with err.
func (t *target) resultOf(folder *transfer.Folder, path []string, listed schemes.Info, err error) transfer.Result {
	result := folder.Result(path, false, transfer.Deleted)
	if !listed.Approximate {
		result.Size = listed.Size
	}
	if hasNewAge := errors.Is(err, schemes.ErrChanged) && !t.options.Selection.Period.IsZero(); hasNewAge {
		result.Status, err = transfer.Skipped, nil
	}
	result.Err = err
	return result
}

// report leaves out the failures that the end of the run caused, since All reports that once.
func (t *target) report(result transfer.Result) {
	if result.Index = t.index; result.Err == nil || t.ctx.Err() == nil {
		t.runner.Report(result)
	}
}

func (t *target) fail(u *uri.URL, err error) {
	t.report(transfer.Failure("remove", u, fault.Cause(err)))
}

// warnOfZone says, once, why files stay that seem old enough.
func (t *target) warnOfZone() {
	t.zoneWarning.Do(func() {
		t.folder.Remote.Warn(t.ctx, walk.UnknownZone+"; those whose age is in doubt are kept", t.url())
	})
}
