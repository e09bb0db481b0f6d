package reconcile

import (
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// file is an entry of the source on its way to the target. It has one owner at a time.
type file struct {
	url  *uri.URL
	info schemes.Info
	// path is below the target.
	path []string
	// old is nil if the target had no file there.
	old *record
	// mayBeTaken says that the target may know its name as another's.
	mayBeTaken bool

	// read is the version whose bytes the target has, once they have been read, and
	// changed is [disk.Changed] of a local source before that.
	read    version.Stamp
	changed time.Time
}

func (f *file) isFolder() bool { return f.info.Mode.IsDir() }

func (f *file) kind() kind {
	if f.isFolder() {
		return aFolder
	}
	return aFile
}

func (f *file) name() string { return strings.Join(f.path, "/") }

func (f *file) folderName() string { return strings.Join(f.path[:len(f.path)-1], "/") }

// mayBeOld reports that the target has a file whose size does not rule it out as the copy.
func (f *file) mayBeOld() bool {
	if f.old == nil {
		return false
	}
	areExact := f.info.Size >= 0 && !f.info.Approximate && f.old.size >= 0 && !f.old.is(rough)
	return !areExact || f.info.Size == f.old.size
}
