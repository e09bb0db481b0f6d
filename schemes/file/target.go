package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/schemes"
)

// maxLinks is the longest chain of links that Linux follows.
const maxLinks = 40

// findTarget returns the path that an upload to path must replace, and the file
// that is there, if any.
func findTarget(path string) (string, fs.FileInfo, error) {
	// The system goes first, so that a link which it forbids is not followed.
	old, err := os.Stat(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", nil, fault.Local(err)
	case old != nil && old.IsDir():
		return "", nil, schemes.ErrIsDir
	case old != nil && !filekind.IsFile(old):
		return "", nil, fault.New(fault.ErrBlocked, "%s is not a regular file", path)
	}
	for range maxLinks + 1 {
		folder, name := filepath.Split(path)
		if name == "" {
			return "", nil, schemes.ErrIsDir
		}
		next, err := os.Readlink(path)
		if err != nil {
			return path, old, nil
		}
		if !filepath.IsAbs(next) {
			next = folder + next // not cleaned: after a link, ".." is the system's to resolve
		}
		path = next
	}
	return "", nil, fault.Invalid("%s leads through too many symbolic links", path)
}

// makeFolder makes none called "~", since the obvious way to remove one removes
// the home folder.
func makeFolder(folder string) error {
	slashed := filepath.ToSlash(folder)
	if at := strings.LastIndex(slashed, "/~/"); at >= 0 {
		end := at + len("/~")
		if _, err := os.Stat(folder[:end]); err != nil {
			return fault.Invalid(`this would make a folder named "~"; spell out the home folder, as in file://$HOME%s`, slashed[end:])
		}
	}
	return fault.Local(os.MkdirAll(folder, 0o777))
}
