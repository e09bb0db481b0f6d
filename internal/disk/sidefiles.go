package disk

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/tempname"
)

const (
	// A folder is listed once it has been asked about this many files.
	questionsBeforeListing = 64
	// maxListed is the most names that are read, so that a huge folder costs a short batch little.
	maxListed = 32 << 10
)

// sideFiles is what a Folder knows of the part files and records directly in it.
type sideFiles struct {
	questions atomic.Int64
	// noneListed says that a listing showed none, and made that this process has set out to make one.
	noneListed, made atomic.Bool
}

// MayHaveSideFiles is false if name had no part file or record when its folder was listed. To look for
// those would add a tenth to the cost of a small file. Another process may have made one since.
func (f *Folder) MayHaveSideFiles(name string) bool {
	s := &f.sideFiles
	if s.made.Load() || filepath.Base(name) != name {
		return true
	}
	if s.questions.Add(1) == questionsBeforeListing {
		s.noneListed.Store(f.listsNoSideFile())
	}
	return !s.noneListed.Load()
}

// ExpectSideFiles makes [Folder.MayHaveSideFiles] true from now on.
func (f *Folder) ExpectSideFiles() { f.sideFiles.made.Store(true) }

func (f *Folder) listsNoSideFile() bool {
	dir, err := f.OpenFile(".", os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	const page = 1024
	for range maxListed / page {
		names, err := dir.Readdirnames(page)
		if err != nil || slices.ContainsFunc(names, tempname.Is) {
			return err == io.EOF
		}
	}
	return false
}
