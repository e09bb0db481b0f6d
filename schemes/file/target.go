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

// statTarget describes the file that an upload to path would replace, or returns nil if there is none.
func statTarget(path string) (fs.FileInfo, error) {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fault.Local(err)
	case old.IsDir():
		return nil, schemes.ErrIsDir
	case !filekind.IsFile(old):
		return nil, fault.New(fault.ErrBlocked, "%s is not a regular file", path)
	}
	return old, nil
}

// makeFolder makes a folder and its parents, but none called "~", since the obvious way
// to remove one removes the home folder.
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
