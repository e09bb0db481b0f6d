package reconcile

import (
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/schemes"
)

// makesFolders reports that the target can have an empty folder.
func (r *syncer) makesFolders() bool { return r.target.isLocal() || can[schemes.FolderMaker](r.target) }

// makeTarget also finds out a web server that is only an index, before anything is sent to it.
func (c *copier) makeTarget() error {
	if c.dryRun || !c.makesFolders() {
		return nil
	}
	err := c.target.makeFolderWithMode(c.ctx, nil, c.targetMode())
	if errors.Is(err, errors.ErrUnsupported) {
		return fault.Mark(fs.ErrInvalid, fault.Cause(err))
	}
	return err
}

// targetMode returns the mode for the target's own folder, if that is new.
func (c *copier) targetMode() fs.FileMode {
	if !c.index.isMissing || !filemode.AreExact(c.source.URL) {
		return filemode.Folder
	}
	info, _ := c.source.Site.Stat(c.ctx, c.source.URL) // a server that describes no folder has no mode to keep
	return filemode.OfFolder(c.source.URL, info.Mode)
}

// noteNewFolder has a folder that the target lacks made with its source's mode. On a
// server that takes requests of its own, so it is done only for a private folder.
func (c *copier) noteNewFolder(f *file) {
	mode := filemode.OfFolder(f.url, f.info.Mode)
	if c.target.isLocal() || c.makesFolders() && filemode.IsPrivate(mode) {
		c.folders.Note(f.path, mode)
	}
}

func (c *copier) makeEmptyFolder(path []string) error {
	if err := c.folders.Provide(path); err != nil {
		return err
	}
	return c.target.makeFolder(c.ctx, path)
}

// makeEmptyFolders makes those that the target did not list. Only a run that writes nothing reports
// them, since outcomes are of files. It comes last, in case the same folder was removed under another spelling.
func (c *copier) makeEmptyFolders() {
	forEach(c.syncer, c.emptyFolders.take(), func(f *file) {
		switch {
		case f.isLeftOut, c.dryRun && f.isUnlisted:
		case c.job.Check:
			c.report(c.outcome(f, download.Missing))
		case c.dryRun:
			c.report(c.outcome(f, download.Saved))
		case c.prepareTarget(false) == nil:
			if err := c.makeEmptyFolder(f.path); err != nil {
				c.report(c.failure(f, err))
			}
		}
	})
}

// spareRespelledFolders keeps the target's empty folders that the source has under other spellings.
// Empty folders all look alike, so it does that only if the target has no others.
func (c *copier) spareRespelledFolders() {
	folders := c.emptyFolders.take()
	c.emptyFolders.items = folders
	var candidates []*record
	for e := range c.index.all() {
		if e.isEmptyFolder() && !e.is(wanted|spared) {
			candidates = append(candidates, e.record)
		}
	}
	if len(candidates) == 0 {
		return
	}
	forEach(c.syncer, folders, func(f *file) { f.isUnlisted = c.target.hasFolder(c.ctx, f.path) })
	respelled := 0
	for _, f := range folders {
		if f.isUnlisted {
			respelled++
		}
	}
	for i := 0; len(candidates) <= respelled && i < len(candidates); i++ {
		candidates[i].marks |= wanted
	}
}
