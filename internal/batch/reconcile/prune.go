package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/tree"
)

var (
	errEmptySource = fault.New(fault.ErrBlocked, "the source has no files, so nothing was deleted")
	errNotCleared  = fault.New(fs.ErrExist, "something is in its way at the target, and nothing was deleted")
)

// prune removes what the source lacks, once all else has succeeded. What is in
// a file's way goes first, and the rest only after that file has been copied too.
func (r *run) prune(p *plan) error {
	r.spareUnlisted()
	for _, f := range p.blocked {
		r.submit(f.info.Size, func() { r.copier.checkReadable(f) })
	}
	r.tasks.Wait()
	err := r.checkPruning(p)
	if err != nil || r.failed.Load() {
		for _, f := range p.blocked {
			r.fail(f.url, errNotCleared)
		}
		return err
	}
	r.removeAll(func(visit func(place)) {
		for _, f := range p.blocked {
			_, inTheWay := r.index.find(f.path, f.kind())
			for _, other := range inTheWay {
				other.sweep(visit)
			}
		}
	})
	if r.failed.Load() { // a link may still be there
		return nil
	}
	for _, f := range p.blocked {
		p.start(f)
	}
	r.tasks.Wait()
	if !r.failed.Load() {
		r.removeAll(r.sweep)
	}
	return nil
}

func (r *run) sweep(visit func(place)) { r.index.top.sweep(nil, visit) }

// spareUnlisted asks a web server about each file that would go, since its pages may leave some out.
func (r *run) spareUnlisted() {
	if !tree.IsHTTP(r.source.URL) || r.failed.Load() || r.sourceFiles.Load() == 0 {
		return
	}
	var files []place
	r.sweep(func(doomed place) {
		if doomed.kind == aFile {
			files = append(files, doomed)
		}
	})
	for _, doomed := range files {
		r.submit(0, func() {
			u := r.source.URL.Join(doomed.path()...)
			info, err := r.source.Site.Stat(r.ctx, u)
			switch {
			case errors.Is(err, fs.ErrNotExist), err == nil && (info.Mode.IsDir() || dispatch.LedToFolder(u, info)):
			case err == nil, errors.Is(err, fs.ErrPermission):
				r.copier.warn("not deleted: the source does not list this file, but may still have it", u)
				doomed.marks |= spared
			default:
				r.fail(u, err)
			}
		})
	}
	r.tasks.Wait()
}

// checkReadable reports a file that could not be copied even with its way cleared.
func (c *copier) checkReadable(f *file) {
	if f.isFolder() || c.dryRun {
		return
	}
	_, read, err := c.source.hash(c.ctx, f.url, "crc32c")
	if err = cmp.Or(err, c.source.transfer(f.url).CheckSize(read.Size)); err != nil {
		c.report(c.failure(f, err))
	}
}

func (r *run) checkPruning(p *plan) error {
	files, folders := 0, map[*shelf][]string{}
	r.sweep(func(doomed place) {
		folders[doomed.shelf] = doomed.folder
		if doomed.kind != aFolder {
			files++
		}
	})
	limit := r.job.MaxDelete
	switch {
	case r.failed.Load():
		if files > 0 {
			r.copier.warn("nothing was deleted, because of the failures", r.target.URL)
		}
		return nil
	case r.sourceFiles.Load() == 0:
		return errEmptySource
	case limit != nil && files > *limit:
		return fault.Mark(fault.MoreDeletions, fault.New(fault.ErrBlocked, "the source lacks %d of the files here, which is over the limit of %d, so nothing was deleted", files, *limit))
	case len(folders) == 0:
		return nil
	}
	if err := r.copier.checkDistinct(nil); err != nil {
		return err
	}
	return r.copier.checkHoldsNoSource(folders, p.sample)
}

// removeAll removes the files that sweep gives it, and then the folders, the deepest first.
func (r *run) removeAll(sweep func(visit func(place))) {
	folders := map[int][]place{}
	sweep(func(doomed place) {
		doomed.marks |= removed
		if doomed.kind == aFolder {
			folders[len(doomed.folder)] = append(folders[len(doomed.folder)], doomed)
		} else {
			r.submitRemoval(doomed)
		}
	})
	r.tasks.Wait()
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		for _, doomed := range folders[depth] {
			r.submitRemoval(doomed)
		}
		r.tasks.Wait()
	}
}

func (r *run) submitRemoval(doomed place) {
	path, isFolder, isEmpty := doomed.path(), doomed.kind == aFolder, doomed.isEmptyFolder()
	outcome := r.outcomeOf(doomed, download.Deleted)
	r.submit(0, func() {
		err := r.copier.remove(path, isFolder)
		hasFilled := isFolder && errors.Is(err, fs.ErrExist)
		switch {
		case hasFilled, errors.Is(err, fs.ErrNotExist): // another run is at work
		case err != nil:
			outcome.Err = err
			r.report(outcome)
		case !isFolder, isEmpty && r.dryRun:
			r.report(outcome)
		}
	})
}

func (r *run) outcomeOf(p place, status download.Status) batch.Outcome {
	outcome := r.target.outcome(p.path(), p.kind == aFolder, status)
	if !p.is(rough) {
		outcome.Size = p.size
	}
	return outcome
}

// reportExtras tells of what only the target has. After a failure, that is not known.
func (r *run) reportExtras() {
	if r.failed.Load() {
		return
	}
	r.sweep(func(extra place) {
		if extra.kind != aFolder || extra.isEmptyFolder() {
			r.report(r.outcomeOf(extra, download.Extra))
		}
	})
}

// remove takes one name from the target, and never what a folder holds or a link leads to.
func (c *copier) remove(path []string, isFolder bool) error {
	u := c.target.URL.Join(path...)
	if isFolder {
		u = u.Join("")
	}
	switch {
	case c.dryRun:
		return nil
	case c.target.isLocal():
		folder, release := c.saver.Folder(c.target.Dir)
		defer release()
		return fault.Before("remove", u, folder.Remove(filepath.Join(path...), isFolder))
	}
	doomed := c.target.transfer(u)
	return doomed.Failure("remove", doomed.Remove(c.ctx, false))
}
