// Package disk reaches local files: folders that no name can leave, symlinks, letter
// case, and the paths of file URLs. It assumes nothing of the names that it is given.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/base/tempname"
)

// Folder is where downloads land. All access goes through a [Root], so no
// name or symlink leads outside it. It is made only when there is something to
// write, and is safe for concurrent use.
type Folder struct {
	Path string

	// mu guards root, which is set once.
	mu   sync.Mutex
	root *Root

	// writing is held during each call of Within, and guards top, which is the open folder itself.
	writing sync.Mutex
	top     *os.File

	nameCache nameCache
}

func (f *Folder) open() (root *Root, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == nil {
		f.root, err = OpenRoot(filepath.Clean(f.Path))
	}
	return f.root, err
}

// Root returns the open folder, once any other call on it has succeeded.
func (f *Folder) Root() *Root { return f.root }

// Close releases the folder.
func (f *Folder) Close() {
	if f.root != nil {
		f.root.Close()
	}
	if f.top != nil {
		f.top.Close()
	}
}

// Join returns the path of name, for messages.
func (f *Folder) Join(name string) string { return filepath.Join(f.Path, name) }

// Lstat describes name, or returns nil if there is no such file.
func (f *Folder) Lstat(name string) (info fs.FileInfo, err error) {
	root, err := f.open()
	if err == nil {
		info, err = root.Lstat(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, f.Fail("read", name, err)
}

// Open opens name for reading.
func (f *Folder) Open(name string) (file *os.File, err error) {
	file, err = f.OpenFile(name, os.O_RDONLY, 0)
	return file, f.Fail("read", name, err)
}

// OpenFile opens a regular file, and leaves the wording of an error to the caller.
func (f *Folder) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	root, err := f.open()
	if err != nil {
		return nil, err
	}
	return root.OpenFile(name, flag|RegularFileFlag, mode)
}

// MkdirAll makes the folder itself, and name within it.
func (f *Folder) MkdirAll(name string) error {
	if makesTilde(f.Join(name)) {
		return fault.Invalid("%s would make a folder named ~; for the home folder, write its path in full", f.Join(name))
	}
	root, err := f.open()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(f.Path, 0o777); err == nil {
			root, err = f.open()
		}
	}
	if err == nil {
		err = root.MkdirAll(name, 0o777)
	}
	return f.Fail("create", name, err)
}

// MkdirWithMode is [Folder.MkdirAll], but makes name itself with mode, within the umask.
func (f *Folder) MkdirWithMode(name string, mode fs.FileMode) error {
	var err error
	switch path := f.Join(name); {
	case makesTilde(path):
		return f.MkdirAll(name) // which refuses it
	case name == ".":
		if _, err := f.open(); !errors.Is(err, fs.ErrNotExist) {
			return f.Fail("create", name, err)
		}
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.Mkdir(path, mode)
		}
	default:
		if err := f.MkdirAll(filepath.Dir(name)); err != nil {
			return err
		}
		err = f.root.Mkdir(name, mode)
	}
	if errors.Is(err, fs.ErrExist) {
		return f.MkdirAll(name) // which fails unless it is a folder
	}
	return f.Fail("create", name, err)
}

// Within calls work with the open folder name, which it makes if need be. Calls run one at a
// time, since concurrent ones that add names to one folder would only spin on the kernel's lock.
func (f *Folder) Within(name string, work func(dir *os.File) error) (err error) {
	if name != "." {
		return f.withinSubfolder(name, work)
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.top == nil {
		f.top, err = f.openOrMake(name)
	}
	if err != nil {
		return err
	}
	return work(f.top)
}

// withinSubfolder is Within for a subfolder. It opens that anew each time, since it could be moved away meanwhile.
func (f *Folder) withinSubfolder(name string, work func(dir *os.File) error) error {
	dir, err := f.openOrMake(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return work(dir)
}

func (f *Folder) openOrMake(name string) (*os.File, error) {
	dir, err := f.openSubfolder(name)
	if errors.Is(err, fs.ErrNotExist) && f.MkdirAll(name) == nil {
		return f.openSubfolder(name)
	}
	return dir, err
}

func (f *Folder) openSubfolder(name string) (*os.File, error) {
	root, err := f.open()
	if err != nil {
		return nil, err
	}
	return root.OpenFile(name, os.O_RDONLY|folderFlag, 0)
}

// Remove deletes a file, a symlink or an empty folder. It follows no symlink on
// the way, and returns [fs.ErrNotExist] if name is no longer of the expected kind.
func (f *Folder) Remove(name string, isFolder bool) error {
	for at, wantsFolder := name, isFolder; at != "."; at, wantsFolder = filepath.Dir(at), true {
		info, err := f.Lstat(at)
		if err != nil {
			return err
		}
		if info == nil || info.IsDir() != wantsFolder {
			return fs.ErrNotExist
		}
	}
	return f.Fail("remove", name, f.root.Remove(name))
}

// makesTilde reports whether making dir would create a folder named "~", which no shell
// expanded. The obvious way to remove such a folder would remove the home folder.
func makesTilde(dir string) bool {
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "~" {
			_, err := os.Stat(dir)
			return err != nil
		}
	}
	return false
}

// Fail wraps a local error in a message with the path that the user knows. It returns nil for nil.
func (f *Folder) Fail(action, name string, err error) error {
	if err == nil {
		return nil
	}
	for {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
			err = linkErr.Err
		} else {
			break
		}
	}
	if errors.Is(err, errUnreachable) || errors.Is(err, fault.ErrBlocked) {
		return fault.New(fault.ErrBlocked, "cannot %s %s: %w", action, f.Join(name), err)
	}
	// Package os does not export this error.
	switch isOutside := err.Error() == "path escapes from parent"; {
	case isOutside && !filepath.IsLocal(name): // as with a colon on Windows
		return fault.New(fault.ErrBlocked, "no file in %s can have the name %s", f.Join("."), name)
	case isOutside:
		return fault.New(fault.ErrBlocked, "%s leads outside %s by a link", f.Join(name), f.Join("."))
	}
	return fault.New(fault.ErrLocal, "cannot %s %s: %w", action, f.Join(name), err)
}

// maxOpenFolders bounds the descriptors that Folders holds.
const maxOpenFolders = 64

// Folders lets a batch's files share their open folders. The zero value works,
// and is safe for concurrent use.
type Folders struct {
	mu   sync.Mutex
	kept map[string]*Folder
}

// Get returns the folder at path, and a function to call when done with it.
func (f *Folders) Get(path string) (folder *Folder, release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	folder = f.kept[path]
	if folder != nil {
		return folder, func() {}
	}
	folder = &Folder{Path: path}
	if len(f.kept) >= min(maxOpenFolders, openfiles.Room()/4) {
		return folder, folder.Close
	}
	if f.kept == nil {
		f.kept = map[string]*Folder{}
	}
	f.kept[path] = folder
	return folder, func() {}
}

// Close releases the folders, of which none may be in use. A later Get opens its folder again.
func (f *Folders) Close() {
	for _, folder := range f.kept {
		folder.Close()
	}
	clear(f.kept)
}

// FoldsCase reports whether names in dir that differ only in case are one file.
// It tries that out in dir or, if there is none yet, in the nearest folder above.
func FoldsCase(dir string) bool {
	probe, err := os.CreateTemp(dir, tempname.Hidden())
	if err != nil {
		above := filepath.Dir(dir)
		return above != dir && FoldsCase(above)
	}
	defer os.Remove(probe.Name())
	defer probe.Close()
	_, err = os.Lstat(filepath.Join(dir, strings.ToUpper(filepath.Base(probe.Name()))))
	return err == nil
}

// maxIndexed bounds the folders whose names a Folder remembers.
const maxIndexed = 64

// nameCache holds the sorted names of some folders. It is safe for concurrent use.
type nameCache struct {
	mu    sync.Mutex
	names map[string][]string
}

// IsSpelledOtherwise reports whether the file that name leads to is stored under
// another letter case, as is possible on a case-insensitive disk.
func (f *Folder) IsSpelledOtherwise(name string, file fs.FileInfo) bool {
	dir, base := filepath.Dir(name), filepath.Base(name)
	other := strings.ToUpper(base)
	if other == base {
		other = strings.ToLower(base)
	}
	twin, _ := f.Lstat(filepath.Join(dir, other))
	if foldsCase := other != base && twin != nil && os.SameFile(file, twin); !foldsCase {
		return false
	}
	s := &f.nameCache
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := slices.BinarySearch(s.names[dir], base)
	if known {
		return false
	}
	if s.names == nil || len(s.names) >= maxIndexed {
		s.names = map[string][]string{}
	}
	names := f.root.names(dir)
	slices.Sort(names)
	s.names[dir] = names
	return !slices.Contains(names, base) && slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, base) })
}
