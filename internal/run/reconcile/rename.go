package reconcile

import (
	"io/fs"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/remove"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// This file has the parts of a move that copy nothing. A file whose rename fails, for whatever
// reason, is copied instead, and the copy finds out and reports what is wrong.

// maxRefusedRenames is how many renames are tried at a server that has allowed none.
const maxRefusedRenames = 16

// renames has the files that a move is to rename. They wait for the end of the walk, since a symlink may lead to any of them.
type renames struct {
	isPossible bool
	queued     collector[*file]
	hasWorked  atomic.Bool
	refusals   atomic.Int64
}

func (r *renames) isWorthTrying() bool {
	return r.isPossible && (r.hasWorked.Load() || r.refusals.Load() < maxRefusedRenames)
}

// mayRename reports that a rename would do all that a copy and a removal of f would.
func (c *copier) mayRename(f *file) bool {
	if !c.renames.isWorthTrying() || f.mustCopy || f.mayBeBlocked {
		return false
	}
	isPlainFile := f.info.Mode.IsRegular() && !f.isSymlink
	// A symlink that replaced a file could be replacing its own target.
	movesAsItIs := c.isWholeMove && f.old == nil
	return (isPlainFile || movesAsItIs) && !c.options.Selection.Filter.Protects(f.sourcePath, false)
}

// renameAll renames the queued files that wanted accepts, also those that come back under a numbered name.
func (c *copier) renameAll(wanted func(*file) bool) {
	for c.ctx.Err() == nil {
		var files []*file
		for _, f := range c.renames.queued.take() {
			if wanted(f) {
				files = append(files, f)
			} else {
				c.renames.queued.add(f)
			}
		}
		if len(files) == 0 {
			return
		}
		c.renameEach(files)
		c.settleNames()
	}
}

func (c *copier) renameEach(files []*file) {
	run.EachInTurn(c.runner, files, (*file).name, func(f *file) {
		if mayGo := !c.moves.kept[f.name()] && c.renames.isWorthTrying(); mayGo && c.rename(f) {
			return
		}
		if !c.target.IsLocal() {
			defer c.runner.StartUpload(f.info.Size)()
		}
		if f.mustCopy = true; c.resolveSymlink(f) {
			c.lookUpAndUpdate(f)
		}
	})
}

// rename reports the move of f, unless that fails.
func (c *copier) rename(f *file) (ok bool) {
	if isTooLarge := c.source.Remote.Transfer(f.url).CheckSize(f.info.Size) != nil; isTooLarge || !c.dryRun && !c.tryRename(f) {
		return false
	}
	result := c.resultOf(f, transfer.Saved)
	c.reportFile(f, result)
	c.report(c.moves.resultOfSource(f.sourcePath, f.url, result.Size))
	return true
}

func (c *copier) tryRename(f *file) (ok bool) {
	if c.prepareWrite(f, f.path) != nil {
		return false
	}
	var listed *schemes.Info
	if f.info.Mode.IsRegular() {
		listed = &f.info
	}
	if err := c.moves.mover.Rename(c.ctx, f.url, f.path, listed, f.old); err != nil {
		if isAboutFile := fault.IsAny(err, fs.ErrExist, fs.ErrNotExist, schemes.ErrChanged); !isAboutFile {
			c.renames.refusals.Add(1)
		}
		return false
	}
	c.renames.hasWorked.Store(true)
	return true
}

// renameSourceFolder does a whole move in one step, if all of the source is to go to a name that is free.
func (r *syncer) renameSourceFolder() (ok bool) {
	selection, mover := &r.options.Selection, transfer.Mover{Source: r.source, Target: r.target}
	takesAll := run.TakesAll(selection) && r.options.MaxSize == 0
	isAllowed := r.isWholeMove && takesAll && !r.dryRun
	isPossible := r.index.isMissing && !r.source.IsStore() && mover.CanRename()
	if parent, _ := r.source.Parent(); !isAllowed || !isPossible || parent == nil {
		return false
	}
	if mover.RenameFolder(r.ctx) != nil {
		return false
	}
	r.report(r.target.Result(nil, true, transfer.Saved))
	r.report(r.source.Result(nil, true, transfer.Deleted))
	return true
}

// removeSourceFolders ends a whole move. A folder stays if anything is left in it, or if the target may lack it.
func (p *plan) removeSourceFolders() {
	hasCopiedAll := !p.dryRun && !p.runner.IsStopped() && run.CopiesEmptyFolders(&p.options.Selection)
	if !p.isWholeMove || !hasCopiedAll {
		return
	}
	p.source.DiscardLeftovers(p.ctx, transfer.AllLeftovers)
	removeEmpty := func(folder *transfer.Folder, paths [][]string) {
		remove.EmptyFolders(p.ctx, p.runner, folder, paths, func(path []string, err error) { p.fail(folder.FolderURL(path), err) })
	}
	removeEmpty(p.source, p.sourceFolders)
	if parent, name := p.source.Parent(); parent != nil {
		p.source.Release()
		removeEmpty(parent, [][]string{{name}})
	}
}
