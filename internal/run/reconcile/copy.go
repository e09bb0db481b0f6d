package reconcile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/upload"
	"github.com/fetch/fetch/schemes"
)

// copier brings single files up to date. It is safe for concurrent use.
type copier struct {
	*syncer
	// saving is the scope of a download, which replaces only the file that was found to differ.
	saving run.Scope
	// buffers bounds what the uploads to a store hold in memory.
	buffers *semaphore.Weighted
	// provideTarget makes the target's folder, once.
	provideTarget func() error
	// folders makes the new folders below it that have modes of their own.
	folders filemode.Folders
	// header is what each object in a store is to have.
	header upload.ObjectHeader

	// newNames has the source's names that the target did not list.
	newNames *naming.Claims
	// unlisted and added wait for resolveNames, emptyFolders for makeEmptyFolders, and moved for removeSources.
	unlisted, emptyFolders collector[*file]
	added                  collector[addedFile]
	moved                  collector[movedFile]
	// vanished waits for reportVanished.
	vanished collector[vanishedFile]
	// refused has the files for which a store has no room beside an entry of another kind.
	refused collector[*file]
	// leftOut has the files of other shards or ages that the target does not list.
	leftOut collector[*file]
	// respelled counts the files that the target had under other spellings.
	respelled int
	// kept has the names in moved that another was stored onto, or that the target lacks after all.
	kept map[string]bool
	// listedCopies has the target's entries for the files that a move has stored, by the source's names.
	listedCopies map[string]*schemes.Info
	// hasWritten says that the index is out of date.
	hasWritten atomic.Bool
	// held waits for mayReplace.
	held       collector[*file]
	mayReplace atomic.Bool
}

func newCopier(r *syncer) *copier {
	c := &copier{syncer: r, saving: *r.job.Scope, buffers: semaphore.NewWeighted(maxBuffered)}
	c.newNames = naming.NewClaims(func(string) bool { return false }) // the target is asked about other spellings
	c.saving.Download.IfExists = download.Fail
	c.kept, c.listedCopies = map[string]bool{}, map[string]*schemes.Info{}
	c.provideTarget = once(c.makeTarget)
	c.folders.Make = func(path []string, mode fs.FileMode) error { return r.target.makeFolderWithMode(r.ctx, path, mode) }
	c.header = upload.ObjectHeaderOf(r.target.transfer(r.target.URL))
	return c
}

func (c *copier) start(f *file) { c.submit(f.info.Size, func() { c.copy(f) }) }

// copy reports what becomes of f, or leaves that to resolveNames.
func (c *copier) copy(f *file) {
	if !c.resolveLink(f) {
		return
	}
	c.sourceFiles.Add(1)
	if f.mayBeUnlisted {
		if err := c.lookUpUnlisted(f); err != nil {
			c.report(c.failure(f, err))
			return
		}
	}
	c.examineAndUpdate(f)
}

func (c *copier) examineAndUpdate(f *file) {
	switch err := c.examine(f); {
	case err != nil:
		c.conclude(f, c.failure(f, err))
	case f.isUnlisted:
		f.mayBeBlocked = false // the target has room for a file there
		c.unlisted.add(f)
	default:
		c.update(f)
	}
}

// resolveLink lets a link stand for its file. It reports anything else that is no file or folder, and returns false.
func (c *copier) resolveLink(f *file) (ok bool) {
	if kindOf(f.info.Mode) != aLink {
		return true
	}
	if f.info.Mode.Type() == fs.ModeSymlink {
		info, err := c.source.Site.Stat(c.ctx, f.url)
		if err == nil && info.Mode.IsRegular() {
			f.info, f.seenAt, f.isLink = info, time.Now(), true
			return true
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ELOOP) {
			c.report(c.failure(f, err))
			return false
		}
	}
	c.skip(f, "skipped what is not a file, or a link to one")
	return false
}

// skip reports an entry that no sync copies. To a check, that is a difference.
func (r *syncer) skip(f *file, why string) {
	status := download.Skipped
	if r.job.Check {
		status = download.Missing
	}
	r.warn(why, f.url)
	r.report(r.outcome(f, status))
}

// update acts on what examine has found.
func (c *copier) update(f *file) {
	if err := c.prepareMove(f); err != nil {
		c.conclude(f, c.failure(f, err))
		return
	}
	if !f.isEqual && f.mustBeEqual != nil {
		c.conclude(f, c.failure(f, f.mustBeEqual))
		return
	}
	if err := c.examineHeader(f); err != nil {
		c.conclude(f, c.failure(f, err))
		return
	}
	if !f.isEqual && f.old != nil {
		c.history.noteDiffers(f)
	}
	switch {
	case f.isEqual:
		c.conclude(f, c.outcome(f, download.Unchanged))
	case c.job.Check && f.old == nil:
		c.report(c.outcome(f, download.Missing))
	case c.job.Check:
		c.report(c.outcome(f, download.Differs))
	case c.dryRun:
		c.conclude(f, c.outcome(f, download.Saved))
	case f.old != nil && !c.mayReplace.Load():
		c.held.add(f)
	default:
		c.replace(f)
	}
}

// maxHeld is how many files may wait for the walk to end.
const maxHeld = 100_000

// releaseHeld lets files replace others from now on. Until the walk has shown the
// source's folders, the file that would be replaced could be one of the source's own.
func (c *copier) releaseHeld() {
	c.overlap.endNotes()
	c.mayReplace.Store(true)
	for _, f := range c.held.take() {
		c.submit(f.info.Size, func() { c.replace(f) })
	}
}

// replace writes f at its name. If another writer is first, it looks at what that one wrote.
func (c *copier) replace(f *file) {
	outcome, stored := c.write(f, f.path)
	if f.mayBeBlocked && isKindRefusal(outcome.Err) {
		f.mayBeBlocked = false
		c.sourceFiles.Add(-1) // it is counted when it is taken up again
		c.refused.add(f)
		return
	}
	isOvertaken := errors.Is(outcome.Err, fs.ErrExist) || errors.Is(outcome.Err, fault.ErrReplaced)
	if isOvertaken && !f.wasOvertaken {
		f.wasOvertaken, f.old = true, nil
		if c.lookUpUnlisted(f) == nil && f.isUnlisted {
			c.examineAndUpdate(f)
			return
		}
	}
	if outcome.Err == nil {
		c.noteWritten(f, outcome.Size, stored)
	}
	c.conclude(f, outcome)
}

// noteWritten takes the new copy for f.old. On a server, the note waits until a listing has shown
// the copy, if its name is new or a cache may have described it.
func (c *copier) noteWritten(f *file, size int64, stored *schemes.Info) {
	c.noteHeaderSent(f, stored)
	entry := c.history.entryFor(f, stored)
	if !c.target.isLocal() && (f.old == nil || stored != nil && c.target.mayBeCached(*stored)) {
		c.added.add(addedFile{path: f.path, size: size, entry: entry})
	} else {
		c.history.state.Put(f.name(), entry)
	}
	f.old = stored
}

// write copies f to path. It returns the target's description of the copy, or nil if it gives none.
func (c *copier) write(f *file, path []string) (run.Outcome, *schemes.Info) {
	if err := c.prepareTarget(f.old != nil); err != nil {
		return c.failure(f, err), nil
	}
	c.hasWritten.Store(true)
	if err := c.folders.Provide(parentOf(path)); err != nil {
		return c.failure(f, err), nil
	}
	if !c.target.isLocal() {
		return c.upload(f, path)
	}
	outcome := c.download(f, path)
	if outcome.Err != nil {
		return outcome, nil
	}
	stored, _ := c.target.lookUp(c.ctx, path) // without it, the next run compares the bytes
	return outcome, stored
}

// prepareTarget comes before a write. It ends the run if no write could succeed, or be safe.
func (c *copier) prepareTarget(replaces bool) error {
	err := c.provideTarget()
	if err == nil {
		err = c.overlap.checkNotNested()
	}
	if err == nil && replaces {
		err = c.overlap.checkBeforeLoss()
	}
	if err != nil {
		c.abort(err)
	}
	return err
}

func (c *copier) download(f *file, path []string) run.Outcome {
	job := run.Listed{URL: f.url, Home: c.source.URL, Info: &f.info, Entry: f.listed, Dir: c.target.Dir, Name: filepath.Join(path...)}
	if f.info.Approximate && isRoughTimeSettled(f.info.ModTime, time.Now()) {
		job.RoughTime = f.info.ModTime
	}
	if f.old != nil {
		if now, err := os.Lstat(c.target.localPath(path)); err == nil && filekind.IsFile(now) && disk.Version(now) == f.old.Version {
			job.Replaces = now
		}
	}
	f.readAt = time.Now()
	outcome := c.target.saver.Save(c.ctx, &c.saving, job)
	f.read = outcome.Version
	return outcome
}

// conclude reports a copy, and keeps a file that is moved for removeSources.
func (c *copier) conclude(f *file, outcome run.Outcome) {
	if c.job.Move && c.hasVanished(f.sourcePath, outcome.Err) {
		c.vanished.add(vanishedFile{f.sourcePath, c.outcome(f, download.Skipped)})
		return
	}
	c.report(outcome)
	if c.job.Move && outcome.Err == nil {
		c.queueRemoval(f)
	}
}
