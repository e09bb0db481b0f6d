package reconcile

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// maxDeferred is how many replacements, or renames, may wait for the walk to end.
const maxDeferred = 100_000

// copier brings single files up to date. It is safe for concurrent use.
type copier struct {
	*syncer
	examiner examiner
	headers  headerSync
	folders  *folderMaker
	moves    *moves
	renames  renames
	names    newNames
	// toNumber has the files that need another name, since the target's file of their own is kept.
	toNumber collector[*file]
	// buffers bounds what the uploads to a store hold in memory.
	buffers *transfer.Buffers
	// refused has the files for which a store has no room beside an entry of another kind.
	refused collector[*file]
	// deferred has the files that would replace another, until canReplaceNow is set.
	deferred      collector[*file]
	canReplaceNow atomic.Bool
}

func newCopier(r *syncer) *copier {
	c := &copier{
		syncer: r, examiner: examiner{r}, folders: newFolderMaker(r), moves: newMoves(r), buffers: transfer.NewBuffers(),
		headers: headerSync{r, transfer.ObjectHeaderOf(r.target.Remote.Transfer(r.target.URL))},
	}
	c.renames.isPossible = r.options.Move && c.moves.mover.CanRename()
	c.names.claims = naming.NewClaims(func(string) bool { return false }) // the target is asked about other spellings
	return c
}

// start queues the copy of a file. An empty folder waits until the end.
func (c *copier) start(f *file) {
	if f.isFolder() {
		c.folders.empty.add(f)
	} else {
		c.submit(f.info.Size, func() { c.copy(f) })
	}
}

// copy reports what becomes of f, or leaves that to resolveNames.
func (c *copier) copy(f *file) {
	needsLookUp := f.old != nil || c.dryRun && f.info.Mode.IsRegular() // a real rename finds a file that is not listed
	if !needsLookUp && c.mayRename(f) {
		c.sourceFiles.Add(1)
		c.renames.queued.add(f)
		return
	}
	if c.resolveSymlink(f) {
		c.sourceFiles.Add(1)
		c.lookUpAndUpdate(f)
	}
}

func (c *copier) lookUpAndUpdate(f *file) {
	if f.mayBeUnlisted {
		if err := c.examiner.lookUpUnlisted(f); err != nil {
			c.reportFile(f, c.failure(f, err))
			return
		}
	}
	c.examineAndUpdate(f)
}

func (c *copier) examineAndUpdate(f *file) {
	switch err := c.examiner.examine(f); {
	case err != nil:
		c.finish(f, c.failure(f, err))
	case f.isUnlisted:
		f.mayBeBlocked = false // the target has room for a file there
		c.names.unlisted.add(f)
	default:
		c.update(f)
	}
}

// resolveSymlink lets a symlink stand for its file. It reports anything else that is no file or folder, and returns false.
func (c *copier) resolveSymlink(f *file) (ok bool) {
	if kindOf(f.info.Mode) != aSymlink {
		return true
	}
	info, err := transfer.ResolveSymlink(c.ctx, c.source.Remote, f.url, f.info.Mode)
	switch {
	case err != nil:
		c.reportFile(f, c.failure(f, err))
	case info == nil:
		c.reportSkipped(f)
	default:
		f.info, f.seenAt, f.isSymlink = *info, time.Now(), true
	}
	return f.isSymlink
}

// decide returns what to do about f, once it has been examined.
func (c *copier) decide(f *file) (transfer.Action, error) {
	if err := c.moves.checkOld(f); err != nil {
		return transfer.Refuse, err
	}
	choice := c.choiceFor(f)
	if f.old == nil {
		choice = options.Update
	}
	action, err := transfer.Decide(choice, transfer.Existing{
		Name: f.name(), Comparison: f.comparison, CannotReplace: f.whyNotReplace, KeepIfEqual: choice == options.Fail || choice == options.Rename,
	})
	if action == transfer.CompareFirst {
		if err := c.examiner.examineContent(f); err != nil {
			return transfer.Refuse, err
		}
		return c.decide(f)
	}
	if action != transfer.UpToDate || choice.NeverReplaces() {
		return action, err
	}
	if isLacking, err := c.headers.areLacking(f); err != nil || isLacking {
		return transfer.Replace, err
	}
	return transfer.UpToDate, nil
}

// update reports, defers or writes a file, once it has been compared with the target's.
func (c *copier) update(f *file) {
	action, err := c.decide(f)
	if err != nil {
		c.finish(f, c.failure(f, err))
		return
	}
	if action == transfer.Replace && f.old != nil {
		c.history.recordDiffers(f) // in a check too, so that the next sync replaces the file
	}
	switch {
	case action == transfer.UpToDate:
		c.finish(f, c.resultOf(f, transfer.Unchanged))
	case action == transfer.Skip:
		c.reportFile(f, c.resultOf(f, transfer.Skipped))
	case action == transfer.UseFreeName:
		c.toNumber.add(f)
	case c.options.Check && f.old == nil:
		c.reportFile(f, c.resultOf(f, transfer.Missing))
	case c.options.Check:
		c.reportFile(f, c.resultOf(f, transfer.Differs))
	case c.dryRun:
		c.finish(f, c.resultOf(f, transfer.Saved))
	case c.mayRename(f):
		c.renames.queued.add(f)
	case f.old != nil && !c.canReplaceNow.Load():
		c.deferred.add(f)
	default:
		c.writeAndFinish(f)
	}
}

// allowReplacing lets files replace others from now on. Until the walk has shown the
// source's folders, the file that would be replaced could be one of the source's own.
func (c *copier) allowReplacing() {
	c.overlap.stopSampling()
	c.canReplaceNow.Store(true)
	for _, f := range c.deferred.take() {
		c.submit(f.info.Size, func() { c.writeAndFinish(f) })
	}
}

// writeAndFinish writes f at its name. If another writer is first, it looks at what that one wrote.
func (c *copier) writeAndFinish(f *file) {
	result := c.write(f, nil)
	if f.mayBeBlocked && result.Err == nil {
		result.Err = c.undoIfHiding(f, result)
	}
	if f.mayBeBlocked && isKindRefusal(result.Err) {
		f.mayBeBlocked = false
		c.sourceFiles.Add(-1) // it is counted when it is started again
		c.refused.add(f)
		return
	}
	lostRace := errors.Is(result.Err, fs.ErrExist) || errors.Is(result.Err, fault.ErrReplaced)
	if lostRace && !f.lostRace {
		f.lostRace, f.old = true, nil
		if c.examiner.lookUpUnlisted(f) == nil && f.isUnlisted {
			c.examineAndUpdate(f)
			return
		}
	}
	if result.Err == nil {
		c.recordWritten(f, result)
	}
	c.finish(f, result)
}

// recordWritten makes the new copy f.old, and records it in the history. On a server that waits
// until a listing has shown the copy, if its name is new or a cache may have described it.
func (c *copier) recordWritten(f *file, written transfer.Result) {
	stored := written.Stored
	c.headers.recordSent(f, stored)
	entry := c.history.entryFor(f, stored)
	if lacksTime := entry.TargetTag != 0 && entry.TargetTime == 0; lacksTime && f.old != nil && f.old.VersionMayBeStale {
		if now, _ := c.target.LookUp(c.ctx, f.path); now != nil { // otherwise the next run records it
			entry = withTimeOf(entry, *now)
		}
	}
	mayBeCached := stored != nil && c.target.MayBeCached(*stored)
	if needsListing := f.old == nil || mayBeCached; needsListing && !c.target.IsLocal() {
		c.names.added.add(addedFile{path: f.path, size: written.Size, entry: entry})
	} else {
		c.history.state.Put(f.name(), entry)
	}
	f.old = stored
}

// write copies f to its path, or to temporary unless that is nil.
func (c *copier) write(f *file, temporary []string) transfer.Result {
	item, err := c.itemFor(f, temporary)
	if err == nil {
		err = c.prepareWrite(f, item.WritePath())
	}
	if err != nil {
		return c.failure(f, err)
	}
	f.readAt = time.Now()
	result := transfer.Copy(c.ctx, item)
	f.read, f.sent = result.Version, result.Sent
	return result
}

// prepareWrite makes the folders above path, once it is known to be safe to store f there.
func (c *copier) prepareWrite(f *file, path []string) error {
	if err := c.folders.prepareWrite(f.old != nil); err != nil {
		return err
	}
	c.names.hasWritten.Store(true)
	return c.folders.Provide(parentOf(path))
}

func (c *copier) itemFor(f *file, temporary []string) (*transfer.Item, error) {
	from := c.source.Remote
	expected, err := c.options.Checks.Direct(f.url, from.TrustIn(c.source.URL)) // a listing may give one in a URL's fragment
	return &transfer.Item{
		Source: &remote.File{
			Handle: f.counted.Watch(from), URL: f.url, Expected: expected, Listed: &f.info, Entry: f.listed,
			Guard: from.NewGuard(f.path[len(f.path)-1], f.url), Paced: !c.target.IsLocal(),
		},
		Target: c.target, Path: f.path, Buffers: c.buffers,
		Planned: &transfer.Planned{
			Old: f.old, LacksHeader: f.lacksHeader, TemporaryPath: temporary,
			HasNoParts: !c.index.hasTemporaries && !c.index.hasGaps,
			ModTime:    func(opened schemes.Info) time.Time { return timeFor(f, opened) },
		},
	}, err
}

// finish reports a file's result and, in a move, queues the removal of its source.
func (c *copier) finish(f *file, result transfer.Result) {
	if c.options.Move && c.moves.hasVanished(f.sourcePath, result.Err) {
		skipped := c.resultOf(f, transfer.Skipped)
		f.counted.End(skipped)
		c.moves.vanished.add(vanishedFile{f.sourcePath, skipped})
		return
	}
	c.reportFile(f, result)
	if c.options.Move && result.Err == nil {
		c.moves.queue(f)
	}
}
