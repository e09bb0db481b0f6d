package reconcile

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk/journal"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// plan compares each entry of the source with the target's index, and queues its copy.
type plan struct {
	*syncer
	copier   *copier
	clock    sourceClock
	absence  *absenceCheck
	relister *walk.Relister
	// newFiles counts the source's files, in all shards, that the target does not list.
	newFiles int
	// emptyFolders are new to the target, and nothing has been found in them yet.
	emptyFolders map[string]*file
	conflicts    *conflicts
	// sourceFolders are those that a whole move has entered.
	sourceFolders [][]string
}

func newPlan(r *syncer) *plan {
	c := newCopier(r)
	return &plan{
		syncer: r, copier: c, clock: sourceClock{syncer: r}, absence: newAbsenceCheck(r), relister: &walk.Relister{Remote: r.source.Lister()},
		emptyFolders: map[string]*file{}, conflicts: &conflicts{c, map[*record]*conflict{}},
	}
}

// walk plans each entry of the source. It fails only if the source itself is of no use.
func (p *plan) walk() error {
	for e := range walkSide(p.ctx, p.source, p.options.Selection) {
		if len(e.Path) == 0 && isNoFolder(e.Err) {
			return p.explainNoSource(e.Err)
		}
		p.take(e)
		if p.copier.deferred.len() >= maxDeferred {
			p.copier.allowReplacing()
		}
		if p.copier.renames.queued.len() >= maxDeferred {
			p.copier.allowReplacing()
			p.copier.renameEach(p.copier.renames.queued.take())
		}
	}
	p.copier.allowReplacing()
	for _, name := range slices.Sorted(maps.Keys(p.emptyFolders)) {
		if f := p.emptyFolders[name]; p.inShard(f.path) {
			p.takeNew(f, p.index.find(f.path, aFolder))
		} else {
			f.isLeftOut = true
			p.copier.start(f)
		}
	}
	if p.index.isMissing && !p.runner.IsStopped() {
		return p.copier.folders.makeTarget()
	}
	return nil
}

// finish does what had to wait until the source was walked and its files were copied.
func (p *plan) finish() (err error) {
	c, o := p.copier, p.options
	c.allowReplacing() // a task may have deferred a file just after the walk ended
	p.conflicts.resolve()
	c.settleNames()
	matchedNone := p.sourceFiles.Load() == 0 && !p.runner.IsStopped() && len(o.Selection.Filter.Include) > 0
	switch {
	case o.Move:
		// A symlink is copied and checked through the file that it leads to, so it goes first.
		c.renameAll(func(f *file) bool { return !f.info.Mode.IsRegular() })
		c.moves.removeSymlinks()
		c.renameAll(func(*file) bool { return true })
		c.moves.removeSources(c.renames.hasWorked.Load())
		c.moves.reportVanished(p.absence)
	case o.Delete && !o.Check:
		err = pruner{p}.prune()
	case matchedNone && !o.Delete:
		return fault.Before(p.op, p.source.URL, walk.ErrNoMatch)
	case o.Check:
		pruner{p}.reportExtras()
	}
	c.folders.makeEmpty()
	p.removeSourceFolders()
	return err
}

func isNoFolder(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, schemes.ErrNotDir)
}

// explainNoSource returns the error for a source that is no folder. In a store, a folder goes with its last file, and may just be empty.
func (p *plan) explainNoSource(err error) error {
	removes := p.options.Move || p.options.Delete
	switch {
	case errors.Is(err, schemes.ErrNotDir):
		return fault.Before(p.op, p.source.URL, fault.New(fault.Mark(fault.OneFile, schemes.ErrNotDir), "the source is no folder"))
	case dispatch.IsUnusedPrefix(err) && removes:
		return nil
	}
	return err
}

func (p *plan) take(e walk.Entry) {
	if len(e.Path) == 0 {
		p.fail(e.URL, e.Err)
		return
	}
	if p.options.Move && p.source.IsStore() {
		isEntered := e.Mode.IsDir() && e.Err == nil && !e.Filtered && run.EntersFolder(&p.options.Selection, e.Path)
		p.copier.moves.markers.note(e, isEntered)
	}
	if e.IsMarker {
		return
	}
	f := &file{info: e.Info, seenAt: time.Now(), url: e.URL, sourcePath: e.Path, path: run.PathAtTarget(p.source, p.target, e.Path), listed: p.relister.Listed(e)}
	if e.Err == nil && !e.Again {
		p.overlap.sample(e)
	}
	temporaryAt := slices.IndexFunc(e.Path, tempname.Is)
	switch {
	case temporaryAt >= 0:
		isState := syncstate.IsOwn(e.Name) || provenance.IsIndexFile(e.Name) || journal.IsFile(e.Name)
		isUnfinished := temporaryAt == len(e.Path)-1 && !isState
		if isSelected := !e.Filtered && p.inShard(f.path); isUnfinished && isSelected {
			p.warn("skipped an unfinished file of fetch", f.url)
			p.count(f)
			p.reportSkipped(f)
		}
	case e.Err != nil:
		delete(p.emptyFolders, f.name())
		p.fail(e.URL, e.Err)
	case e.Filtered, f.isFolder() && !run.EntersFolder(&p.options.Selection, e.Path):
		p.index.protect(f.path)
	case f.isFolder():
		p.takeFolder(f)
	default:
		delete(p.emptyFolders, f.name()) // it may have passed for a folder
		p.takeFile(f, p.clock.isOutsidePeriod(e))
	}
}

func (p *plan) takeFolder(f *file) {
	delete(p.emptyFolders, f.folderName())
	p.absence.noteFolder(f)
	if p.isWholeMove {
		p.sourceFolders = append(p.sourceFolders, f.sourcePath)
	}
	if old := p.index.find(f.path, aFolder).record; old != nil {
		old.marks |= wanted
		return
	}
	p.copier.folders.noteNew(f)
	if run.CopiesEmptyFolders(&p.options.Selection) && canMakeFolders(p.target) {
		p.emptyFolders[f.name()] = f
	}
}

func (p *plan) takeFile(f *file, isOutsidePeriod bool) {
	m := p.index.find(f.path, aFile)
	if f.info.Mode.IsRegular() {
		delete(p.emptyFolders, f.folderName())
		p.absence.noteFile(f)
	}
	if !f.info.Mode.IsRegular() || isOutsidePeriod { // whether a symlink leads to a file is not known yet
		p.index.protect(f.path)
	} else if m.record == nil {
		p.newFiles++
	}
	isLeftOut := isOutsidePeriod || !p.inShard(f.path)
	if !isLeftOut {
		p.count(f)
	}
	switch {
	case isLeftOut:
		p.leaveOut(f, m)
	case m.record == nil:
		p.takeNew(f, m)
	case m.record.is(wanted):
		p.failContested(f)
	default:
		m.record.marks |= wanted
		f.old = m.record.info()
		p.copier.start(f)
	}
}

// leaveOut takes a file of another shard or age.
func (p *plan) leaveOut(f *file, m match) {
	if f.info.Mode.IsRegular() {
		p.sourceFiles.Add(1)
	}
	switch findsExtras := p.options.Delete || p.options.Check; {
	case m.record != nil:
		m.record.marks |= wanted
	case m.obstacle.record != nil: // it goes only when its replacement is there
		m.obstacle.marks |= otherShard
	case findsExtras && len(m.dir.records) > 0:
		f.isLeftOut = true
		p.copier.names.leftOut.add(f)
	}
	if m.record == nil && !p.inShard(f.path) { // so that no file of this shard is stored under its name
		p.copier.names.claims.Take(f.name(), f.url.String())
	}
}

// takeNew takes a file or an empty folder that the target does not list.
func (p *plan) takeNew(f *file, m match) {
	f.mayBeUnlisted = len(m.dir.records) > 0 || p.index.hasGaps || p.options.Move
	switch answer := p.copier.names.claims.Take(f.name(), f.url.String()); {
	case answer == naming.Repeated:
		f.counted.Remove()
	case answer == naming.Contested:
		p.failContested(f)
	case m.obstacle.record != nil && !p.target.IsStore():
		p.conflicts.add(f, m.obstacle)
	default:
		f.mayBeBlocked = m.obstacle.record != nil // most stores have room for both
		f.hasFoldersName = f.mayBeBlocked && p.index.find(f.path, aFolder).record != nil
		p.copier.start(f)
	}
}

// failContested fails a file whose name another has taken. A move keeps that one's source too, or the next run would put this file over its only copy.
func (p *plan) failContested(f *file) {
	p.failFile(f, errContested(f.name()))
	p.copier.moves.keepSource(f.path)
}

func errContested(name string) error {
	return fault.New(fs.ErrExist, "the target takes %s for the name of another file", name)
}
