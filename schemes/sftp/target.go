package sftp

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// maxLinks is the longest chain of links that Linux follows.
const maxLinks = 40

// findTarget returns the name that an upload to name must replace, and the file
// that is there, if any.
func (s *session) findTarget(name string) (string, fs.FileInfo, error) {
	for range maxLinks + 1 {
		old, err := s.client.Lstat(name)
		if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
			old, err = s.client.Stat(name)
		}
		switch {
		case strings.HasSuffix(name, "/"), err == nil && old.IsDir():
			return "", nil, schemes.ErrIsDir
		case isRefusal(err):
			return name, nil, nil
		case err != nil, old.Mode().IsRegular():
			return name, old, err
		case old.Mode()&fs.ModeSymlink == 0:
			return "", nil, reject(fs.ErrInvalid, "the target is not a regular file")
		}
		next, err := s.client.ReadLink(name)
		if err != nil {
			return "", nil, err
		}
		if !path.IsAbs(next) {
			next = beside(name, next)
		}
		name = next
	}
	return "", nil, reject(fs.ErrInvalid, "the target leads through too many symbolic links")
}

// beside does not clean the path: after a link, ".." is for the server to resolve.
func beside(name, sibling string) string {
	folder, _ := path.Split(name)
	return folder + sibling
}

// checkTilde refuses a name that needs a new folder called "~", since the
// obvious way to remove one removes the home folder.
func (s *session) checkTilde(name string) error {
	at := strings.LastIndex("/"+name, "/~/")
	if at < 0 {
		return nil
	}
	_, err := s.client.Stat(name[:at+len("~")])
	if isRefusal(err) {
		return reject(fs.ErrInvalid, `this would make a folder named "~"; for the home folder write sftp://HOST/`+name[at:])
	}
	return err
}
