package sftp

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// target is the path of an upload, and what is there.
type target struct {
	name string
	// old is the file that is there, if any is known to be.
	old fs.FileInfo
	// hidden says that the server will not say whether there is one.
	hidden    bool
	isSymlink bool
}

// findTarget describes what is at name, and fails if no upload can go there.
func (s *session) findTarget(name string) (target, error) {
	if strings.HasSuffix(name, "/") {
		return target{}, schemes.ErrIsDir
	}
	old, err := s.lstatWithFallback(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return target{name: name}, nil
	case isLost(err):
		return target{}, err
	case s.isFolder(name, old):
		return target{}, schemes.ErrIsDir
	case err != nil, old.Mode().IsRegular():
		return target{name: name, old: old, hidden: err != nil}, nil
	case old.Mode()&fs.ModeSymlink == 0:
		return target{}, reject(fs.ErrInvalid, "the target is not a regular file")
	}
	return target{name: name, isSymlink: true}, nil
}

// isFolder reports whether name is a folder. If in doubt it reads, which is harmless for a file that is about to be replaced.
func (s *session) isFolder(name string, stat fs.FileInfo) bool {
	k := s.kindOf(name, stat)
	if k == unclear {
		return !s.readsAsFile(name)
	}
	return k == aFolder
}

// readsAsFile reports whether name can be read. Opening is no proof, since many servers open a folder as they would a file.
func (s *session) readsAsFile(name string) bool {
	_, err := s.endsAt(name, 0)
	return err == nil
}

// lstatWithFallback describes name by LSTAT or, if the server refuses that, by STAT or from the listing of its folder.
func (s *session) lstatWithFallback(name string) (stat fs.FileInfo, err error) {
	for _, method := range []func(string) (fs.FileInfo, error){s.client.Lstat, s.client.Stat, s.findInListing} {
		stat, err = method(name)
		if !isRefusal(err) || errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return stat, err
}

func (s *session) findInListing(name string) (fs.FileInfo, error) {
	entries, err := s.readDir(beside(name, "."))
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == path.Base(name) })
	if at < 0 {
		return nil, fs.ErrNotExist
	}
	return entries[at], nil
}

// beside returns the path of sibling in name's folder. It is not cleaned: after a symlink, ".." is for the server to resolve.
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
