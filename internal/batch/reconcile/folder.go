package reconcile

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/schemes"
)

// makesFolders reports that the target can have an empty folder.
func (c *copier) makesFolders() bool { return c.target.isLocal() || can[schemes.FolderMaker](c.target) }

// makeTarget also finds out a web server that is only an index, before anything is sent to it.
func (c *copier) makeTarget() error {
	if c.dryRun || !c.makesFolders() {
		return nil
	}
	err := c.makeFolder(nil)
	if errors.Is(err, errors.ErrUnsupported) {
		return fault.Mark(fs.ErrInvalid, fault.Cause(err))
	}
	return err
}

// copyFolder makes an empty one. Only a run that writes nothing reports that, since outcomes are of files.
func (c *copier) copyFolder(f *file) {
	switch {
	case c.job.Check:
		c.report(c.outcome(f, download.Missing))
	case c.dryRun:
		c.report(c.outcome(f, download.Saved))
	case c.hasTarget():
		if err := c.makeFolder(f.path); err != nil {
			c.report(c.failure(f, err))
		}
	}
}

// hasTarget ends the run if the target's own folder cannot be had.
func (c *copier) hasTarget() bool {
	err := c.provideTarget()
	if err != nil {
		c.abort(err)
	}
	return err == nil
}

func (c *copier) makeFolder(path []string) error {
	if c.target.isLocal() {
		folder, release := c.saver.Folder(c.target.Dir)
		defer release()
		return folder.MkdirAll(filepath.Join(".", filepath.Join(path...)))
	}
	folder := c.target.transfer(c.target.URL.Join(path...).Join(""))
	return folder.Failure("sync", folder.MakeFolder(c.ctx))
}
