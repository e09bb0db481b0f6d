package reconcile

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// plan sets each entry of the source against the index, and has it copied.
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
	// conflicts has the files that something of another kind may be in the way of.
	conflicts map[*record]*conflict
}

func newPlan(r *syncer) *plan {
	return &plan{
		syncer: r, copier: newCopier(r), clock: sourceClock{syncer: r}, absence: newAbsenceCheck(r), relister: &walk.Relister{Remote: r.source.remote},
		emptyFolders: map[string]*file{}, conflicts: map[*record]*conflict{},
	}
}

// walk fails only if the source itself is of no use.
func (p *plan) walk() error {
	for e := range p.source.walk(p.ctx, p.job.Scope.Selection) {
		if len(e.Path) == 0 && isNoFolder(e.Err) {
			return p.explainNoSource(e.Err)
		}
		p.take(e)
		if p.copier.held.len() >= maxHeld {
			p.copier.releaseHeld()
		}
	}
	p.copier.releaseHeld()
	for _, name := range slices.Sorted(maps.Keys(p.emptyFolders)) {
		if f := p.emptyFolders[name]; p.inShard(f.path) {
			p.takeNew(f, p.index.find(f.path, aFolder))
		} else {
			f.isLeftOut = true
			p.start(f)
		}
	}
	if p.index.isMissing && !p.isStopped() {
		return p.copier.provideTarget()
	}
	return nil
}

func isNoFolder(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, schemes.ErrNotDir)
}

// explainNoSource allows for a store, where a folder goes with its last file.
func (p *plan) explainNoSource(err error) error {
	switch {
	case errors.Is(err, schemes.ErrNotDir):
		return fault.Before("sync", p.source.URL, fault.New(fault.Mark(fault.OneFile, schemes.ErrNotDir), "the source is no folder"))
	case dispatch.IsUnusedPrefix(err) && (p.job.Move || p.job.Delete):
		return nil
	}
	return err
}

func (p *plan) take(e walk.Entry) {
	if len(e.Path) == 0 {
		p.fail(e.URL, e.Err)
		return
	}
	f := &file{info: e.Info, seenAt: time.Now(), url: e.URL, sourcePath: e.Path, path: p.pathFor(e.Path), listed: p.relister.Listed(e)}
	if e.Err == nil && !e.Again {
		p.overlap.note(e)
	}
	temporaryAt := slices.IndexFunc(e.Path, tempname.Is)
	switch {
	case temporaryAt >= 0:
		if temporaryAt == len(e.Path)-1 && !e.Filtered && p.inShard(f.path) && !syncstate.IsOwn(e.Name) {
			p.skip(f, "skipped an unfinished file of fetch")
		}
	case e.Err != nil:
		delete(p.emptyFolders, f.name())
		p.fail(e.URL, e.Err)
	case e.Filtered, f.isFolder() && !p.entersFolder(e.Path):
		p.index.spare(f.path)
	case f.isFolder():
		p.takeFolder(f)
	default:
		delete(p.emptyFolders, f.name()) // it may have passed for a folder
		p.takeFile(f, p.clock.isUntimely(e))
	}
}

// pathFor makes the names safe, unless both sides are local. For a store, only those
// are changed that could lead elsewhere, or are not UTF-8.
func (p *plan) pathFor(names []string) []string {
	if p.source.isLocal() && p.target.isLocal() {
		return names
	}
	path, isStore := make([]string, len(names)), p.target.isStore()
	for i, name := range names {
		path[i] = name
		if !isStore || strings.Trim(name, ".") == "" || strings.Contains(name, "/") || !utf8.ValidString(name) {
			path[i] = p.job.Scope.Names.Path(names[i : i+1])
		}
	}
	return path
}

func (p *plan) takeFolder(f *file) {
	delete(p.emptyFolders, f.folderName())
	p.absence.noteFolder(f)
	if old := p.index.find(f.path, aFolder).record; old != nil {
		old.marks |= wanted
		return
	}
	p.copier.noteNewFolder(f)
	if p.selectsEmptyFolders() && p.makesFolders() {
		p.emptyFolders[f.name()] = f
	}
}

func (p *plan) takeFile(f *file, isUntimely bool) {
	m := p.index.find(f.path, aFile)
	if f.info.Mode.IsRegular() {
		delete(p.emptyFolders, f.folderName())
		p.absence.noteFile(f)
	}
	if !f.info.Mode.IsRegular() || isUntimely { // whether a link leads to a file is not known yet
		p.index.spare(f.path)
	} else if m.record == nil {
		p.newFiles++
	}
	switch {
	case isUntimely || !p.inShard(f.path):
		p.leaveOut(f, m)
	case m.record == nil:
		p.takeNew(f, m)
	case m.record.is(wanted):
		p.fail(f.url, errContested(f.name()))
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
	switch {
	case m.record != nil:
		m.record.marks |= wanted
	case m.obstacle.record != nil: // it goes only when its replacement is there
		m.obstacle.marks |= otherShard
	case (p.job.Delete || p.job.Check) && len(m.dir.records) > 0:
		f.isLeftOut = true
		p.copier.leftOut.add(f)
	}
	if m.record == nil && !p.inShard(f.path) { // so that no file of this shard is stored under its name
		p.copier.newNames.Take(f.name(), f.url.String())
	}
}

// takeNew takes a file or an empty folder that the target does not list.
func (p *plan) takeNew(f *file, m match) {
	f.mayBeUnlisted = len(m.dir.records) > 0 || p.index.hasGaps || p.job.Move
	switch verdict := p.copier.newNames.Take(f.name(), f.url.String()); {
	case verdict == naming.Repeated:
	case verdict == naming.Contested:
		p.fail(f.url, errContested(f.name()))
	case m.obstacle.record != nil && !p.target.isStore():
		p.block(f, m.obstacle)
	default:
		f.mayBeBlocked = m.obstacle.record != nil // most stores have room for both
		p.start(f)
	}
}

func (p *plan) start(f *file) {
	if f.isFolder() {
		p.copier.emptyFolders.add(f)
	} else {
		p.copier.start(f)
	}
}

func errContested(name string) error {
	return fault.New(fs.ErrExist, "the target takes %s for the name of another file", name)
}
