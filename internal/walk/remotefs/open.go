package remotefs

import (
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Open implements [fs.FS].
func (f *FS) Open(name string) (fs.File, error) {
	u, isFolder, err := f.locate(name)
	switch {
	case err != nil:
		return nil, pathError("open", name, err)
	case name == ".":
		return f.openRoot()
	case isFolder:
		return f.openKnownFolder(name, u)
	case f.indexed.Get(name):
		return f.openKnownFolder(name, u.Join(""))
	}
	return f.openUnknown(name, u)
}

// openRoot opens ".". It also accepts a folder that answers with an ordinary page,
// so that a file server can go on to its index.html.
func (f *FS) openRoot() (fs.File, error) {
	dir, err := f.openFolder(".", f.base)
	if isNotListing(err) {
		return &folder{fs: f, path: ".", url: f.base, listed: true, err: err}, nil
	}
	return dir, err
}

// openKnownFolder opens name as a folder, which saves a request. If that fails as
// though it were no folder, it tries again as [FS.openUnknown] does.
func (f *FS) openKnownFolder(name string, u *uri.URL) (fs.File, error) {
	dir, err := f.openFolder(name, u)
	if inDoubt := fault.IsAny(err, fs.ErrNotExist, schemes.ErrNotDir) || isNotListing(err); !inDoubt {
		return dir, err
	}
	f.forget(name)
	if f.isByListing {
		return nil, err
	}
	return f.openUnknown(name, f.usualURL(name))
}

func (f *FS) openUnknown(name string, u *uri.URL) (fs.File, error) {
	opened, err := f.openFile(name, u)
	switch {
	case errors.Is(err, schemes.ErrIsDir):
		return f.openFolder(name, u)
	case err != nil:
		return nil, pathError("open", name, err)
	case dispatch.LedToFolder(u, opened.info):
		opened.Close()
		return &folder{fs: f, path: name, url: u.Join(""), redirected: true}, nil
	}
	return opened, nil
}

// openFolder lists at once, to learn whether the folder is there and can be read.
func (f *FS) openFolder(name string, u *uri.URL) (fs.File, error) {
	dir := &folder{fs: f, path: name, url: u}
	dir.list()
	if dir.err != nil && len(dir.entries) == 0 {
		return nil, dir.err
	}
	return dir, nil
}

// isNotListing reports whether the server answered with success, but sent no listing.
func isNotListing(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code == 0 && status.Kind == nil
}
