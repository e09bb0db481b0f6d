package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/schemes"
)

// This file replaces a folder by a file, or a file or link by a folder. No protocol does that in
// one step, so the new files are stored under temporary names before anything is removed.

// conflict is an entry of the target, and the files and empty folders that need its name for another kind.
type conflict struct {
	obstacle entry
	files    []*file
}

// isSpelledAlike reports that a file needs the obstacle's very name.
func (c *conflict) isSpelledAlike() bool {
	return slices.ContainsFunc(c.files, func(f *file) bool { return f.path[len(c.obstacle.folder)] == c.obstacle.name })
}

func (c *conflict) canBeCleared() bool { return c.obstacle.sweep(spared, func(entry) {}) }

// stagedFile is a whole copy under a temporary name.
type stagedFile struct {
	*file
	// temporary is nil until the copy is there.
	temporary []string
	outcome   run.Outcome
	stored    *schemes.Info
}

var errNotCleared = fault.New(fs.ErrExist, "something is in its way at the target, and nothing was deleted")

func (p *plan) block(f *file, obstacle entry) {
	if p.conflicts[obstacle.record] == nil {
		p.conflicts[obstacle.record] = &conflict{obstacle: obstacle}
	}
	c := p.conflicts[obstacle.record]
	c.files = append(c.files, f)
}

// isKindRefusal reports an error by which a store on a disk says that a name is a folder's, or its folder a file.
func isKindRefusal(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return errors.Is(err, schemes.ErrIsDir) || errors.Is(err, schemes.ErrNotDir) || ok && status.Code == http.StatusConflict
}

// resolveBlocked goes on with the files that were held back, now that it is known what the
// source lacks. It leaves in p.conflicts those whose obstacles are to be removed.
func (p *plan) resolveBlocked() {
	p.scheduler.Wait()
	for _, f := range p.copier.refused.take() {
		p.block(f, p.index.find(f.path, aFile).obstacle)
	}
	for _, c := range p.sortedConflicts() {
		c.files = slices.DeleteFunc(c.files, func(f *file) bool { return !p.copier.resolveLink(f) })
		isInTheWay, err := p.isInTheWay(c)
		canGo := c.canBeCleared()
		if err == nil && isInTheWay && canGo && p.job.Delete && !p.job.Check {
			continue
		}
		delete(p.conflicts, c.obstacle.record)
		for _, f := range c.files {
			switch {
			case err != nil:
				p.fail(f.url, err)
			case isInTheWay && !p.job.Check:
				p.fail(f.url, errInTheWay(c.obstacle, canGo))
			default:
				f.mayBeUnlisted = !isInTheWay
				p.start(f)
			}
		}
	}
	p.scheduler.Wait()
}

// failWantedObstacles gives up the conflicts whose obstacles have turned out to be the source's too, under other spellings.
func (p *plan) failWantedObstacles() {
	for _, c := range p.sortedConflicts() {
		if c.canBeCleared() {
			continue
		}
		delete(p.conflicts, c.obstacle.record)
		for _, f := range c.files {
			p.fail(f.url, errInTheWay(c.obstacle, false))
		}
	}
}

func (p *plan) sortedConflicts() []*conflict {
	return slices.SortedFunc(maps.Values(p.conflicts), func(a, b *conflict) int { return slices.Compare(a.obstacle.path(), b.obstacle.path()) })
}

// isInTheWay asks the target if the obstacle's name is only like the one that is needed.
func (p *plan) isInTheWay(c *conflict) (bool, error) {
	if len(c.files) == 0 || c.isSpelledAlike() {
		return len(c.files) > 0, nil
	}
	found, err := p.target.lookUp(p.ctx, c.files[0].path[:len(c.obstacle.folder)+1])
	return found != nil && (c.obstacle.kind == aLink || kindOf(found.Mode) == c.obstacle.kind), err
}

func errInTheWay(obstacle entry, couldGo bool) error {
	err := fault.New(fs.ErrExist, "the %s %s is in the way at the target", obstacle.kind, strings.Join(obstacle.path(), "/"))
	if couldGo {
		return fault.Mark(fault.Delete, err)
	}
	return err
}

// blockedFiles returns the files, but not the folders, that wait for a removal.
func (p *plan) blockedFiles() (staged []*stagedFile) {
	for _, c := range p.sortedConflicts() {
		for _, f := range c.files {
			if !f.isFolder() {
				staged = append(staged, &stagedFile{file: f})
			}
		}
	}
	return staged
}

func (p *plan) failBlocked() {
	for _, c := range p.sortedConflicts() {
		for _, f := range c.files {
			p.fail(f.url, errNotCleared)
		}
	}
}

// replaceObstacles removes what is in the way, once every file that needs its name is stored beside it.
func (p *plan) replaceObstacles() {
	files := p.blockedFiles()
	for _, s := range files {
		folder := p.index.find(s.path, aFile).obstacle.folder
		p.submit(s.info.Size, func() { p.copier.stage(s, folder) })
	}
	p.scheduler.Wait()
	if p.isStopped() {
		p.discardStaged(files)
		return
	}
	// The source cannot be asked for what is at or below the name of one of its files.
	var toAskFor, underFiles []entry
	for _, c := range p.sortedConflicts() {
		obstacles := &toAskFor
		if c.obstacle.kind != aFile && c.isSpelledAlike() {
			obstacles = &underFiles
		}
		c.obstacle.sweep(spared, func(e entry) { *obstacles = append(*obstacles, e) })
	}
	p.removeAll(toAskFor, p.absence.check)
	p.removeAll(underFiles, p.absence.checkSource)
	if p.isStopped() { // a link may still be there
		p.keepStaged(files)
		return
	}
	forEach(p.syncer, files, p.copier.place)
	for _, c := range p.conflicts {
		for _, f := range c.files {
			if f.isFolder() {
				p.start(f)
			}
		}
	}
	p.copier.resolveNames()
}

// stage copies a file into folder, under a temporary name.
func (c *copier) stage(s *stagedFile, folder []string) {
	err := c.examine(s.file)
	if err != nil {
		c.report(c.failure(s.file, err))
		return
	}
	if c.dryRun {
		return
	}
	if c.folders.AnyPrivate(parentOf(s.path)) { // it waits outside the folder that is to hide it
		s.info.Mode = filemode.Private
	}
	temporary := append(slices.Clip(folder), tempname.New())
	s.outcome, s.stored = c.write(s.file, temporary)
	s.outcome.Path = c.outcome(s.file, "").Path
	if s.outcome.Err == nil {
		s.outcome.Err = c.target.flush(c.ctx, temporary)
	}
	if s.outcome.Err != nil {
		c.removeTemporary(c.target, temporary, false)
		c.report(s.outcome)
		return
	}
	s.temporary = temporary
}

func (p *plan) discardStaged(files []*stagedFile) {
	for _, s := range files {
		if s.temporary != nil {
			p.removeTemporary(p.target, s.temporary, false)
			p.fail(s.url, errNotCleared)
		}
	}
}

// keepStaged is for a removal that failed part of the way, so that the target has neither all of the old files nor the new.
func (p *plan) keepStaged(files []*stagedFile) {
	for _, s := range files {
		p.fail(s.url, s.errKept(fault.New(fs.ErrExist, "something is still in its way at the target")))
	}
}

func (s *stagedFile) errKept(err error) error {
	return fmt.Errorf("%w; its copy is stored as %s", fault.Cause(err), strings.Join(s.temporary, "/"))
}

// place gives a staged file its name. A target that cannot rename is sent the file again.
func (c *copier) place(s *stagedFile) {
	var err error
	switch {
	case c.dryRun:
		c.update(s.file)
		return
	case c.target.canRename():
		if err = c.folders.Provide(parentOf(s.path)); err == nil {
			err = c.target.rename(c.ctx, s.temporary, s.path)
		}
		if err == nil {
			s.stored, _ = c.target.lookUp(c.ctx, s.path) // without it, the next run compares the bytes
		}
	default:
		s.outcome, s.stored = c.write(s.file, s.path)
		if err = s.outcome.Err; err == nil {
			c.removeTemporary(c.target, s.temporary, false)
		}
	}
	if err != nil {
		c.report(c.failure(s.file, s.errKept(err)))
		return
	}
	c.noteWritten(s.file, s.outcome.Size, s.stored)
	c.report(s.outcome)
}
