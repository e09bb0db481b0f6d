package disk

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
)

// maxLinks is as many in a row as Linux follows.
const maxLinks = 40

// Resolve returns the absolute path that the link at name leads to, whether or
// not there is a file yet. If that is within the folder, it returns its name there too.
func (f *Folder) Resolve(name string) (path, within string, err error) {
	path, err = followLinks(f.Join(name))
	if err != nil {
		return "", "", f.Fail("follow the link", name, err)
	}
	top, err := realPath(f.Path)
	if err != nil {
		return "", "", f.Fail("follow the link", name, err)
	}
	within, err = filepath.Rel(top, path)
	if err != nil || !filepath.IsLocal(within) {
		return path, "", nil
	}
	return path, within, nil
}

func followLinks(path string) (string, error) {
	for range maxLinks {
		dir, base := filepath.Split(path)
		dir, err := realPath(dir)
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, base)
		info, err := os.Lstat(path)
		if err != nil || info.Mode().Type() != fs.ModeSymlink {
			return path, nil
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path // Join would take ".." past a link lexically
		}
	}
	return "", fault.New(fault.ErrLocal, "too many links in a row")
}

func realPath(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = here + string(filepath.Separator) + dir
	}
	return filepath.EvalSymlinks(dir)
}
