package disk

import (
	"hash/maphash"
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

// sideFiles is what a Folder knows of the part files and records in it.
type sideFiles struct {
	questions atomic.Int64
	// noneAtTop says that a listing showed none directly in the folder, and noneBelow that a walk showed none at any depth.
	noneAtTop, noneBelow atomic.Bool
	// expected has a bit for the hash of each name for which this process has set out to make one.
	expected [64]atomic.Uint64
}

var nameSeed = maphash.MakeSeed()

func (s *sideFiles) bitOf(name string) (word *atomic.Uint64, bit uint64) {
	hash := maphash.String(nameSeed, name)
	return &s.expected[hash/64%uint64(len(s.expected))], 1 << (hash % 64)
}

// MayHaveSideFiles is false if name had no part file or record when its folder was listed. To look for
// those would add a tenth to the cost of a small file. Another process may have made one since.
func (f *Folder) MayHaveSideFiles(name string) bool {
	s := &f.sideFiles
	switch word, bit := s.bitOf(name); {
	case word.Load()&bit != 0:
		return true
	case s.noneBelow.Load():
		return false
	case filepath.Base(name) != name:
		return true
	}
	if s.questions.Add(1) == questionsBeforeListing {
		s.noneAtTop.Store(f.listsNoSideFile())
	}
	return !s.noneAtTop.Load()
}

// NoteNoSideFiles is for a caller that has listed all of the folder, and found none.
func (f *Folder) NoteNoSideFiles() { f.sideFiles.noneBelow.Store(true) }

// ExpectSideFiles makes [Folder.MayHaveSideFiles] true for name from now on.
func (f *Folder) ExpectSideFiles(name string) {
	word, bit := f.sideFiles.bitOf(name)
	word.Or(bit)
}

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
