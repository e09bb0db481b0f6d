//go:build !linux

package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is a folder that is open to be listed.
type Dir struct{ *os.File }

// OpenDir opens the folder at path. If that is anything else, it fails with ENOTDIR.
func OpenDir(path string) (*Dir, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() { // to open a pipe would wait for its writer
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOTDIR}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &Dir{file}, nil
}

// Lstat describes an entry, and returns its [Version].
func (d *Dir) Lstat(name string) (info fs.FileInfo, version string, err error) {
	return Lstat(filepath.Join(d.Name(), name))
}
