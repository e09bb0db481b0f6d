package reconcile

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/run"
)

// By default, a run may not remove more than guardedFiles and leave under one in guardedShare of the target's files.
const guardedFiles, guardedShare = 10, 10

var errEmptySource = fault.New(fault.ErrBlocked, "the source has no files, so nothing was deleted")

// prune removes what the source lacks, once all else has succeeded. What is in
// a file's way goes first, and the rest only after that file has its name.
func (p *plan) prune() error {
	p.sourceFiles.Add(int64(len(p.blockedFiles())))
	p.spareRespelled()
	p.failWantedObstacles()
	err := p.checkPruning()
	if err != nil || p.isStopped() {
		p.failBlocked()
		return err
	}
	p.replaceObstacles()
	if !p.isStopped() {
		p.removeAll(p.extras(), p.absence.check)
	}
	return nil
}

// spareRespelled keeps what the target holds, under other spellings, of the source's entries that this run does not copy.
func (p *plan) spareRespelled() {
	if p.isStopped() || p.copier.leftOut.len()+p.copier.emptyFolders.len() == 0 || len(p.conflicts) == 0 && len(p.extras()) == 0 {
		return
	}
	p.copier.spareRespelledFolders()
	p.copier.lookUpLeftOut()
	p.copier.resolveNames()
}

// extras returns what only the target has and this run may remove, each folder after what it holds.
func (p *plan) extras() (extras []entry) {
	p.index.top.sweep(nil, spared|sparedIfEmpty|otherShard, func(e entry) { extras = append(extras, e) })
	return extras
}

// checkPruning refuses a removal that looks like a mistake.
func (p *plan) checkPruning() error {
	files, doomed := 0, map[*record]bool{}
	count := func(e entry) {
		if e.kind != aFolder && !doomed[e.record] {
			files++
		}
		doomed[e.record] = true
	}
	for _, c := range p.conflicts {
		c.obstacle.sweep(spared, count)
	}
	p.index.top.sweep(nil, spared|sparedIfEmpty|otherShard, count)
	switch {
	case p.isStopped():
		if files > 0 {
			p.warn("nothing was deleted, because of the failures", p.target.URL)
		}
		return nil
	case p.sourceFiles.Load() == 0:
		return errEmptySource
	case len(doomed) == 0:
		return nil
	}
	if err := p.checkAmount(files); err != nil {
		return fault.Mark(fault.MoreDeletions, err)
	}
	if err := p.absence.checkStart(); err != nil {
		return err
	}
	if p.dryRun {
		return nil
	}
	return p.overlap.checkBeforeLoss()
}

// checkAmount applies the limit on deletions to this run's files or, if there is none, the default guard to those of all shards.
func (p *plan) checkAmount(files int) error {
	if limit := p.job.MaxDelete; limit != nil {
		return errorIf(files > *limit, fault.New(fault.ErrBlocked, "the source lacks %d of the files here, which is over the limit of %d, so nothing was deleted", files, *limit))
	}
	lacking := 0
	p.index.top.sweep(nil, spared, func(e entry) {
		if e.kind != aFolder {
			lacking++
		}
	})
	left := p.index.files - lacking + p.newFiles - p.copier.respelled
	isDrastic := lacking > guardedFiles && left*guardedShare < p.index.files
	return errorIf(isDrastic, fault.New(fault.ErrBlocked, "the source lacks %d of the %d files here, and only %d would be left, so nothing was deleted", lacking, p.index.files, left))
}

// removeAll removes the files that mayGo confirms, and then the folders, the deepest first. It stops once the source is in doubt.
func (p *plan) removeAll(doomed []entry, mayGo func(entry) (bool, error)) {
	var files []entry
	folders := map[int][]entry{}
	for _, e := range doomed {
		e.marks |= removed
		if e.kind == aFolder {
			folders[len(e.folder)] = append(folders[len(e.folder)], e)
		} else {
			files = append(files, e)
		}
	}
	forEach(p.syncer, files, func(e entry) {
		if p.absence.isInDoubt() {
			return
		}
		switch isConfirmed, err := mayGo(e); {
		case err != nil:
			p.absence.stop(e, err)
		case isConfirmed:
			p.remove(e)
		}
	})
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		if !p.absence.isInDoubt() {
			forEach(p.syncer, folders[depth], p.remove)
		}
	}
}

func (r *syncer) remove(doomed entry) {
	outcome, isFolder := r.outcomeOf(doomed, download.Deleted), doomed.kind == aFolder
	if !r.dryRun {
		outcome.Err = r.target.remove(r.ctx, doomed.path(), isFolder)
	}
	// A folder that is not empty holds a file that was spared, or another run's. One that is a file by now is gone.
	isDone := errors.Is(outcome.Err, fs.ErrExist) || isNoFolder(outcome.Err)
	if !isDone && (outcome.Err != nil || !isFolder || r.dryRun && doomed.isEmptyFolder()) {
		r.report(outcome)
	}
}

func (r *syncer) outcomeOf(e entry, status download.Status) run.Outcome {
	outcome := r.target.outcome(e.path(), e.kind == aFolder, status)
	if !e.is(approximate) {
		outcome.Size = e.size
	}
	return outcome
}

// reportExtras tells of what only the target has. After a failure, that is not known.
func (p *plan) reportExtras() {
	p.spareRespelled()
	if p.isStopped() {
		return
	}
	for _, extra := range p.extras() {
		if extra.kind != aFolder || extra.isEmptyFolder() {
			p.report(p.outcomeOf(extra, download.Extra))
		}
	}
}
