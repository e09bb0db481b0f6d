package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/tempname"
)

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
	names := f.namesIn(dir)
	s.names[dir] = names
	return !slices.Contains(names, base) && slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, base) })
}

func (f *Folder) namesIn(dir string) []string {
	folder, err := f.root.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(-1)
	slices.Sort(names)
	return names
}
