package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Root is an open folder that no name can leave. It is like [os.Root], but also works in folders that may
// be written and not listed, and on disks that refuse some of the calls of that. It is safe for concurrent use.
type Root struct {
	path string
	// listable is nil if the folder may not be listed.
	listable *listableRoot
}

// confinedFiles are the calls on the names below one folder, as [os.Root] has them.
type confinedFiles interface {
	fileSystem
	Mkdir(name string, mode fs.FileMode) error
	MkdirAll(name string, mode fs.FileMode) error
	Chmod(name string, mode fs.FileMode) error
	Chtimes(name string, accessed, modified time.Time) error
	Symlink(target, name string) error
	Readlink(name string) (string, error)
	OpenRoot(name string) (*os.Root, error)
}

// errUnreachable reports a name that cannot be reached safely without listing a folder, since a symlink is on the way.
var errUnreachable = errors.New("a link in a folder that cannot be listed is not followed")

// OpenRoot opens the folder at path, if [CheckSymlinks] allows that.
func OpenRoot(path string) (*Root, error) {
	if err := CheckSymlinks(path); err != nil {
		return nil, err
	}
	listable, err := os.OpenRoot(path)
	if errors.Is(err, fs.ErrPermission) && canSearch(path) {
		return &Root{path: path}, nil
	}
	if err != nil {
		return nil, err
	}
	return &Root{path: path, listable: &listableRoot{Root: listable}}, nil
}

// do runs op through [os.Root], and once more without it if that is denied, since it lists every folder on the way.
func (r *Root) do(op func(confinedFiles) error) error {
	if r.listable == nil {
		return op(unlisted(r.path))
	}
	err := op(r.listable)
	if files := unlisted(r.path); errors.Is(err, fs.ErrPermission) && files != nil {
		if again := op(files); !errors.Is(again, errUnreachable) {
			return again
		}
	}
	return err
}

// get is [Root.do] for a call that has a result.
func get[T any](r *Root, name string, op func(confinedFiles, string) (T, error)) (result T, err error) {
	err = r.do(func(files confinedFiles) error {
		result, err = op(files, name)
		return err
	})
	return result, err
}

// Close releases the folder.
func (r *Root) Close() {
	if r.listable != nil {
		r.listable.Close()
	}
}

// OpenRoot opens a subfolder, which must be one that may be listed.
func (r *Root) OpenRoot(name string) (*Root, error) {
	listable, err := get(r, name, confinedFiles.OpenRoot)
	if err != nil {
		return nil, err
	}
	return &Root{path: filepath.Join(r.path, name), listable: &listableRoot{Root: listable}}, nil
}

// Open opens name for reading.
func (r *Root) Open(name string) (*os.File, error) { return r.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile is as in [os.Root].
func (r *Root) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return get(r, name, func(files confinedFiles, name string) (*os.File, error) { return files.OpenFile(name, flag, mode) })
}

// Lstat is as in [os.Root].
func (r *Root) Lstat(name string) (fs.FileInfo, error) { return get(r, name, confinedFiles.Lstat) }

// Readlink is as in [os.Root].
func (r *Root) Readlink(name string) (string, error) { return get(r, name, confinedFiles.Readlink) }

// Mkdir is as in [os.Root].
func (r *Root) Mkdir(name string, mode fs.FileMode) error {
	return r.do(func(files confinedFiles) error { return files.Mkdir(name, mode) })
}

// MkdirAll is as in [os.Root].
func (r *Root) MkdirAll(name string, mode fs.FileMode) error {
	return r.do(func(files confinedFiles) error { return files.MkdirAll(name, mode) })
}

// Chmod is as in [os.Root].
func (r *Root) Chmod(name string, mode fs.FileMode) error {
	return r.do(func(files confinedFiles) error { return files.Chmod(name, mode) })
}

// SetModTime is the function [SetModTime] for a name in the folder.
func (r *Root) SetModTime(name string, modTime time.Time) error {
	return r.do(func(files confinedFiles) error { return setModTime(files.Chtimes, name, modTime) })
}

// Symlink is as in [os.Root].
func (r *Root) Symlink(target, name string) error {
	return r.do(func(files confinedFiles) error { return files.Symlink(target, name) })
}

// Link is as in [os.Root].
func (r *Root) Link(from, to string) error {
	return r.do(func(files confinedFiles) error { return files.Link(from, to) })
}

// Rename is as in [os.Root].
func (r *Root) Rename(from, to string) error {
	return r.do(func(files confinedFiles) error { return files.Rename(from, to) })
}

// Remove is as in [os.Root].
func (r *Root) Remove(name string) error {
	return r.do(func(files confinedFiles) error { return remove(files, name) })
}

// RemoveAll is as in [os.Root].
func (r *Root) RemoveAll(name string) error {
	if r.listable != nil && r.listable.RemoveAll(name) == nil {
		return nil
	}
	return r.removeEach(name)
}

func (r *Root) removeEach(name string) error {
	if info, err := r.Lstat(name); err == nil && info.IsDir() {
		for _, entry := range r.names(name) {
			_ = r.removeEach(filepath.Join(name, entry)) // what is left makes the removal below fail
		}
	}
	if err := r.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// names returns as many of a folder's names as can be read.
func (r *Root) names(dir string) []string {
	folder, err := r.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(-1)
	return names
}
