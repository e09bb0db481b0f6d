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
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// This file finds the files of the source whose names the target uses for another kind: a folder for a file, or a file or symlink for a folder.

var errNotCleared = fault.New(fs.ErrExist, "something is in its way at the target, and nothing was deleted")

// conflict is an entry of the target, and the files and empty folders that need its name for another kind.
type conflict struct {
	obstacle entry
	files    []*file
}

// isSpelledAlike reports that a file needs the obstacle's very name.
func (c *conflict) isSpelledAlike() bool {
	return slices.ContainsFunc(c.files, func(f *file) bool { return f.path[len(c.obstacle.folder)] == c.obstacle.name })
}

// canBeCleared reports that the source lacks the obstacle and all below it, and that none of that is protected.
func (c *conflict) canBeCleared() bool { return c.obstacle.eachExtra(protected, func(entry) {}) }

// conflicts holds back the files that something may be in the way of. Only the goroutine that plans uses it.
type conflicts struct {
	*copier
	byObstacle map[*record]*conflict
}

func (cs *conflicts) add(f *file, obstacle entry) {
	if cs.byObstacle[obstacle.record] == nil {
		cs.byObstacle[obstacle.record] = &conflict{obstacle: obstacle}
	}
	c := cs.byObstacle[obstacle.record]
	c.files = append(c.files, f)
}

func (cs *conflicts) sorted() []*conflict {
	return slices.SortedFunc(maps.Values(cs.byObstacle), func(a, b *conflict) int { return slices.Compare(a.obstacle.path(), b.obstacle.path()) })
}

// isKindRefusal reports an error by which a store on a disk says that a name is a folder's, or its folder a file.
func isKindRefusal(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	isConflict := ok && status.Code == http.StatusConflict
	return isConflict || errors.Is(err, schemes.ErrIsDir) || errors.Is(err, schemes.ErrNotDir)
}

// resolve starts or fails the files that were held back, now that it is known what the
// source lacks. It keeps only the conflicts whose obstacles are to be removed.
func (cs *conflicts) resolve() {
	cs.runner.Wait()
	for _, f := range cs.refused.take() {
		cs.add(f, cs.index.find(f.path, aFile).obstacle)
	}
	mayDelete := cs.options.Delete && !cs.options.Check
	for _, c := range cs.sorted() {
		c.files = slices.DeleteFunc(c.files, func(f *file) bool { return !cs.resolveSymlink(f) })
		isInTheWay, err := cs.isInTheWay(c)
		canGo := c.canBeCleared()
		if willGo := mayDelete && canGo; willGo && isInTheWay {
			continue
		}
		delete(cs.byObstacle, c.obstacle.record)
		for _, f := range c.files {
			switch {
			case err != nil:
				cs.failFile(f, err)
			case isInTheWay && !cs.options.Check:
				cs.failFile(f, errInTheWay(c.obstacle, canGo))
			default:
				f.mayBeUnlisted = !isInTheWay
				cs.start(f)
			}
		}
	}
	cs.runner.Wait()
}

// isInTheWay reports whether the obstacle really has the needed name. It asks the target if the names are only similar.
func (cs *conflicts) isInTheWay(c *conflict) (bool, error) {
	if len(c.files) == 0 || c.isSpelledAlike() {
		return len(c.files) > 0, nil
	}
	found, err := cs.target.LookUp(cs.ctx, c.files[0].path[:len(c.obstacle.folder)+1])
	if found == nil {
		return false, err
	}
	return c.obstacle.kind == aSymlink || kindOf(found.Mode) == c.obstacle.kind, nil
}

func errInTheWay(obstacle entry, couldGo bool) error {
	err := fault.New(fs.ErrExist, "the %s %s is in the way at the target", obstacle.kind, strings.Join(obstacle.path(), "/"))
	if couldGo {
		return fault.Mark(fault.Delete, err)
	}
	return err
}

// failWantedObstacles gives up the conflicts whose obstacles have turned out to be the source's too, under other spellings.
func (cs *conflicts) failWantedObstacles() {
	for _, c := range cs.sorted() {
		if !c.canBeCleared() {
			delete(cs.byObstacle, c.obstacle.record)
			for _, f := range c.files {
				cs.failFile(f, errInTheWay(c.obstacle, false))
			}
		}
	}
}

func (cs *conflicts) failAll() {
	for _, c := range cs.sorted() {
		for _, f := range c.files {
			cs.failFile(f, errNotCleared)
		}
	}
}

// blockedFiles returns the files, but not the folders, that wait for a removal.
func (cs *conflicts) blockedFiles() (staged []*stagedFile) {
	for _, c := range cs.sorted() {
		for _, f := range c.files {
			if !f.isFolder() {
				staged = append(staged, &stagedFile{file: f, copier: cs.copier})
			}
		}
	}
	return staged
}

// replaceObstacles removes what is in the way. No protocol swaps a file and a folder
// in one step, so every file that needs the name is first stored beside it.
func (cs *conflicts) replaceObstacles(p pruner) {
	if cs.source.IsStore() && !cs.confirmSourceLacksFolders(p.absence) {
		cs.failAll()
		return
	}
	files := cs.blockedFiles()
	for _, s := range files {
		folder := cs.index.find(s.path, aFile).obstacle.folder
		cs.submit(s.info.Size, func() { s.store(folder) })
	}
	cs.runner.Wait()
	if cs.runner.IsStopped() {
		for _, s := range files {
			s.discard()
		}
		return
	}
	// The source cannot be asked for what is at or below the name of one of its files.
	var toAskFor, underFiles []entry
	for _, c := range cs.sorted() {
		obstacles := &toAskFor
		if c.obstacle.kind != aFile && c.isSpelledAlike() {
			obstacles = &underFiles
		}
		c.obstacle.eachExtra(protected, func(e entry) { *obstacles = append(*obstacles, e) })
	}
	p.removeAll(toAskFor, p.absence.check)
	p.removeAll(underFiles, p.absence.checkSourceFolders)
	if cs.runner.IsStopped() { // the target has neither all of the old files nor the new, and a symlink may still be there
		for _, s := range files {
			cs.failFile(s.file, s.errKept(fault.New(fs.ErrExist, "something is still in its way at the target")))
		}
		return
	}
	run.Each(cs.runner, files, (*stagedFile).publish)
	for _, c := range cs.byObstacle {
		for _, f := range c.files {
			if f.isFolder() {
				cs.start(f)
			}
		}
	}
	cs.resolveNames()
}

// confirmSourceLacksFolders asks a store for each file in the folders that its objects are to replace, and
// reports whether it lacks them all. Its listing is no evidence: MinIO serves the keys below an object, and lists none.
func (cs *conflicts) confirmSourceLacksFolders(absence *absenceCheck) bool {
	var files []entry
	for _, c := range cs.sorted() {
		c.obstacle.eachExtra(protected, func(e entry) {
			if c.obstacle.kind == aFolder && e.kind != aFolder {
				files = append(files, e)
			}
		})
	}
	run.Each(cs.runner, files, func(e entry) {
		if absence.isInDoubt() {
			return
		}
		if _, err := absence.check(e); err != nil {
			absence.stop(e, err)
		}
	})
	return !absence.isInDoubt()
}

// stagedFile is a file that is copied under a temporary name, until what is in its way has been removed.
type stagedFile struct {
	*file
	copier *copier
	// temporary is nil until the copy is there.
	temporary []string
	result    transfer.Result
	// hasFailed says that store has reported the file.
	hasFailed bool
}

// store copies the file into folder, under a temporary name.
func (s *stagedFile) store(folder []string) {
	c := s.copier
	if err := c.examiner.examine(s.file); err != nil {
		s.fail(c.failure(s.file, err))
		return
	}
	if c.dryRun {
		return
	}
	if c.folders.AnyPrivate(parentOf(s.path)) { // it waits outside the folder that is to hide it
		s.info.Mode = filemode.Private
	}
	temporary := append(slices.Clip(folder), tempname.New())
	s.result = c.write(s.file, temporary)
	s.result.Path = c.resultOf(s.file, "").Path
	if s.result.Err == nil {
		s.result.Err = c.target.Flush(c.ctx, temporary)
	}
	if s.result.Err != nil {
		c.target.RemoveTemporary(c.ctx, temporary, false)
		s.fail(s.result)
		return
	}
	s.temporary = temporary
}

func (s *stagedFile) fail(result transfer.Result) {
	s.hasFailed = true
	s.copier.reportFile(s.file, result)
}

// discard removes the temporary copy, if there is one, and fails the file.
func (s *stagedFile) discard() {
	c := s.copier
	if s.temporary != nil {
		c.target.RemoveTemporary(c.ctx, s.temporary, false)
	}
	if !s.hasFailed {
		c.failFile(s.file, errNotCleared)
	}
}

// publish gives the file its name. A target that cannot rename is sent the file again.
func (s *stagedFile) publish() {
	var err error
	c := s.copier
	switch {
	case c.dryRun:
		c.update(s.file)
		return
	case transfer.Has[schemes.Renamer](c.target):
		if err = c.folders.Provide(parentOf(s.path)); err == nil {
			err = c.target.Rename(c.ctx, s.temporary, s.path)
		}
		if err == nil {
			s.result.Stored, _ = c.target.LookUp(c.ctx, s.path) // without it, the next run compares the bytes
		}
	default:
		s.result = c.write(s.file, nil)
		if err = s.result.Err; err == nil {
			c.target.RemoveTemporary(c.ctx, s.temporary, false)
		}
	}
	if err != nil {
		c.reportFile(s.file, c.failure(s.file, s.errKept(err)))
		return
	}
	c.recordWritten(s.file, s.result)
	c.reportFile(s.file, s.result)
}

func (s *stagedFile) errKept(err error) error {
	return fmt.Errorf("%w; its copy is stored as %s", fault.Cause(err), strings.Join(s.temporary, "/"))
}
