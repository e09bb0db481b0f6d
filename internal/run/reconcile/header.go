package reconcile

import (
	"fmt"

	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/schemes"
)

// This file brings the caller's headers, such as Cache-Control, to the objects whose bytes
// are up to date. A listing shows no headers, so a note says which version has which.

// examineHeader has an object that is equal but lacks the headers uploaded again. A check compares only content.
func (c *copier) examineHeader(f *file) error {
	f.lacksHeader = nil
	if len(c.header) == 0 || !f.isEqual || c.job.Check {
		return nil
	}
	if noted, _ := c.history.state.Get(headerKey(f)); noted == c.headerEntry(*f.old) {
		return nil
	}
	object, err := c.target.lookUp(c.ctx, f.path)
	switch {
	case err != nil:
		return err
	case object != nil && c.header.IsShownBy(*object):
		c.noteHeader(f, *f.old)
	default:
		f.isEqual, f.lacksHeader = false, object
	}
	return nil
}

// noteHeaderSent asks for the new object's time, since an upload of the same bytes without the headers may give the same tag.
func (c *copier) noteHeaderSent(f *file, stored *schemes.Info) {
	if len(c.header) == 0 {
		return
	}
	if stored == nil || stored.ModTime.IsZero() {
		stored, _ = c.target.lookUp(c.ctx, f.path) // without it, the next run asks
	}
	if stored != nil {
		c.noteHeader(f, *stored)
	}
}

func (c *copier) noteHeader(f *file, object schemes.Info) {
	c.history.state.Put(headerKey(f), c.headerEntry(object))
}

// headerKey differs from every file's name, which never starts with a slash.
func headerKey(f *file) string { return "/header/" + f.name() }

// headerEntry says that this version of an object has the headers.
func (c *copier) headerEntry(object schemes.Info) syncstate.Entry {
	entry := hashCopy(object)
	entry.Source = syncstate.Hash(fmt.Sprintf("%q", c.header))
	return entry
}
