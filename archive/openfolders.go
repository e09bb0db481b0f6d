package archive

import (
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/disk"
)

const maxOpenFolders = 6

// openFolder is a staged folder. Opening one from the target costs two system calls for each name on the way.
type openFolder struct {
	name string
	root *disk.Root
	// users counts the stage, while it has entered the folder, and the files in it that are not complete.
	users atomic.Int32
}

func (f *openFolder) use() *openFolder {
	f.users.Add(1)
	return f
}

func (f *openFolder) release() {
	if f.users.Add(-1) == 0 {
		f.root.Close()
	}
}

// enterFolder returns the staged folder name, which stays open until the next call. It opens that
// from the nearest open folder above, since a member is likely to be near the one before.
func (s *stage) enterFolder(name string) (*openFolder, error) {
	from, rest := s.root, s.path(name)
	for ; len(s.entered) > 0; s.leaveFolder() {
		last := s.entered[len(s.entered)-1]
		if last.name == name {
			return last, nil
		}
		if below, isBelow := strings.CutPrefix(name, last.name+"/"); isBelow && len(s.entered) < min(maxOpenFolders, openfiles.Room()) {
			from, rest = last.root, filepath.FromSlash(below)
			break
		}
	}
	root, err := from.OpenRoot(rest)
	if err != nil {
		return nil, fault.Local(err)
	}
	folder := &openFolder{name: name, root: root}
	s.entered = append(s.entered, folder.use())
	return folder, nil
}

func (s *stage) leaveFolder() {
	last := len(s.entered) - 1
	s.entered[last].release()
	s.entered = s.entered[:last]
}

func (s *stage) leaveFolders() {
	for len(s.entered) > 0 {
		s.leaveFolder()
	}
}
