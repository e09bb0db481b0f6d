package reconcile

import (
	"fmt"

	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// headerSync brings the caller's headers, such as Cache-Control, to the objects whose bytes are
// up to date. A listing shows no headers, so the history records which version has which.
type headerSync struct {
	*syncer
	// header is what each object is to have. It is empty unless the target is a store.
	header transfer.ObjectHeader
}

// areLacking reports that f.old, which has f's bytes, lacks the headers and must be uploaded again. A check compares only content.
func (h headerSync) areLacking(f *file) (bool, error) {
	if len(h.header) == 0 || h.options.Check {
		return false, nil
	}
	if recorded, _ := h.history.state.Get(headerKey(f)); recorded == h.entryFor(*f.old) {
		return false, nil
	}
	object, err := h.target.LookUp(h.ctx, f.path)
	if object != nil && h.header.AreOn(*object) {
		h.history.state.Put(headerKey(f), h.entryFor(*f.old))
		return false, nil
	}
	f.lacksHeader = object
	return true, err
}

// recordSent records that a new object has the headers. It needs the object's time, since an upload of the same bytes without them may give the same tag.
func (h headerSync) recordSent(f *file, stored *schemes.Info) {
	if len(h.header) == 0 {
		return
	}
	if stored == nil || stored.ModTime.IsZero() {
		stored, _ = h.target.LookUp(h.ctx, f.path) // without it, the next run asks
	}
	if stored != nil {
		h.history.state.Put(headerKey(f), h.entryFor(*stored))
	}
}

// headerKey returns a key that differs from every file's name, which never starts with a slash.
func headerKey(f *file) string { return "/header/" + f.name() }

// entryFor returns the entry which says that this version of an object has the headers.
func (h headerSync) entryFor(object schemes.Info) syncstate.Entry {
	entry := hashCopy(object)
	entry.Source = syncstate.Hash(fmt.Sprintf("%q", h.header))
	return entry
}
