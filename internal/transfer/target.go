package transfer

import (
	"hash/maphash"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
)

// target is the local path that a download is saved at.
type target struct {
	numbers *numbers
	// name is as the item knows it, and wanted is that before a number was added.
	name, wanted string
	// hasNumber says that name came from numbers.
	hasNumber bool

	// file is where in folder the bytes go: at name, or where a symlink there leads.
	folder     *disk.Folder
	file       string
	viaSymlink bool
	// ownsFolder says that a symlink led out of the item's folder.
	ownsFolder bool

	// seen is what the last watch found at seenPath, and written says that
	// someone has written to the target since the first.
	seen     fs.FileInfo
	seenPath string
	written  bool
}

func newTarget(folder *disk.Folder, name string, numbers *numbers) *target {
	t := &target{folder: folder, numbers: numbers}
	t.rename(name)
	return t
}

func (t *target) rename(name string) { t.name, t.wanted, t.file = name, name, name }

func (t *target) path() string { return t.folder.Join(t.file) }

// lstat returns nil if there is no such file.
func (t *target) lstat() (fs.FileInfo, error) { return t.folder.Lstat(t.file) }

// watch is lstat for a target that may be replaced. It compares with the previous
// call, since a run that loses its part starts again before its commit could.
func (t *target) watch() (fs.FileInfo, error) {
	info, err := t.lstat()
	path := t.path()
	if isSeenAgain := path == t.seenPath && info != nil; isSeenAgain && !partfile.IsUntouched(t.seen, info) {
		t.written = true
	}
	t.seen, t.seenPath = info, path
	return info, err
}

// takeFreeName numbers the wanted name until no file has it.
func (t *target) takeFreeName() error {
	dir, base := filepath.Split(t.wanted)
	for {
		if t.hasNumber {
			if taken, err := t.lstat(); taken == nil {
				return err
			}
		}
		t.name, t.hasNumber = t.wanted, true
		if n := t.numbers.take(t.folder.Join(t.wanted)); n > 0 {
			t.name = dir + filename.Numbered(base, n)
		}
		t.file = t.name
	}
}

// followSymlink makes the file that the symlink at the target leads to the one to replace.
func (t *target) followSymlink(mayLeaveFolder bool) error {
	path, within, err := t.folder.Resolve(t.file)
	switch {
	case err != nil:
		return err
	case within != "":
		t.file = within
	case mayLeaveFolder:
		t.folder, t.ownsFolder = &disk.Folder{Path: filepath.Dir(path)}, true
		t.file = filepath.Base(path)
	default:
		return fault.New(fault.ErrBlocked, "%s leads outside %s by a link", t.path(), t.folder.Join("."))
	}
	t.viaSymlink = true
	return nil
}

func (t *target) close() {
	if t.ownsFolder {
		t.folder.Close()
	}
}

// numbers hands out the numbers that the downloads of one run add to a name under Rename.
// Each is given once, so many files of one name neither race nor each count up from 1.
// It is safe for concurrent use, and the zero value works.
type numbers struct {
	// mu guards the rest.
	mu   sync.Mutex
	seed maphash.Seed
	// next is keyed by the hashes of paths.
	next map[uint64]int
}

// take returns the next number for path. The first is 0, which stands for the name itself.
func (n *numbers) take(path string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.seed, n.next = maphash.MakeSeed(), map[uint64]int{}
	}
	key := maphash.String(n.seed, path)
	n.next[key]++
	return n.next[key] - 1
}
