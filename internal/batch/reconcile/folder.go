package reconcile

import (
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/schemes"
)

// makesFolders reports that the target can have an empty folder.
func (r *run) makesFolders() bool { return r.target.isLocal() || can[schemes.FolderMaker](r.target) }

// makeTarget also finds out a web server that is only an index, before anything is sent to it.
func (c *copier) makeTarget() error {
	if c.dryRun || !c.makesFolders() {
		return nil
	}
	err := c.target.makeFolder(c.ctx, nil)
	if errors.Is(err, errors.ErrUnsupported) {
		return fault.Mark(fs.ErrInvalid, fault.Cause(err))
	}
	return err
}

// makeEmptyFolders makes those that the target did not list. Only a run that writes nothing reports
// them, since outcomes are of files. It comes last, in case the same folder was removed under another spelling.
func (c *copier) makeEmptyFolders() {
	forEach(c.run, c.emptyFolders.take(), func(f *file) {
		switch {
		case f.isLeftOut, c.dryRun && f.isUnlisted:
		case c.job.Check:
			c.report(c.outcome(f, download.Missing))
		case c.dryRun:
			c.report(c.outcome(f, download.Saved))
		case c.prepareTarget(false) == nil:
			if err := c.target.makeFolder(c.ctx, f.path); err != nil {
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
	forEach(c.run, folders, func(f *file) { f.isUnlisted = c.target.hasFolder(c.ctx, f.path) })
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
