package filemode

import (
	"io/fs"
	"strings"
	"sync"
)

// Folders makes the folders of a copied tree with their own modes, each just before
// it is first needed. A path is the names below the top. It is safe for concurrent use.
type Folders struct {
	// Make makes one folder, and any that are missing above it. It leaves an existing one as it is.
	Make func(path []string, mode fs.FileMode) error

	// noted maps a path to its *folder.
	noted sync.Map
}

type folder struct {
	mode fs.FileMode
	once sync.Once
	err  error
}

// Note records the mode for the folder at path. One with the default mode is left to whoever writes in it.
func (f *Folders) Note(path []string, mode fs.FileMode) {
	if mode != Folder {
		f.noted.Store(strings.Join(path, "/"), &folder{mode: mode})
	}
}

// Provide makes the noted folders from the top down to path.
func (f *Folders) Provide(path []string) error {
	for depth := range len(path) + 1 {
		if noted := f.find(path[:depth]); noted != nil {
			noted.once.Do(func() { noted.err = f.Make(path[:depth], noted.mode) })
			if noted.err != nil {
				return noted.err
			}
		}
	}
	return nil
}

// AnyPrivate reports that a noted folder from the top down to path is private.
func (f *Folders) AnyPrivate(path []string) bool {
	for depth := range len(path) + 1 {
		if noted := f.find(path[:depth]); noted != nil && IsPrivate(noted.mode) {
			return true
		}
	}
	return false
}

func (f *Folders) find(path []string) *folder {
	value, _ := f.noted.Load(strings.Join(path, "/"))
	noted, _ := value.(*folder)
	return noted
}
