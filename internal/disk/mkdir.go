package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// MkdirWithMode is [Folder.MkdirAll], but makes name itself with mode, within the umask.
func (f *Folder) MkdirWithMode(name string, mode fs.FileMode) error {
	var err error
	switch path := f.Join(name); {
	case makesTilde(path):
		return f.MkdirAll(name) // which refuses it
	case name == ".":
		if _, err := f.open(); err == nil {
			return nil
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
