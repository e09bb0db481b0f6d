package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var (
	errIsPrefix = fault.New(schemes.ErrIsDir, "is a folder")
	errNoPrefix = fault.New(fs.ErrNotExist, "no such folder: no key starts with its name")
)

// IsUnusedPrefix reports that an object store was listed, and has no key in the folder. A missing bucket is another error.
func IsUnusedPrefix(err error) bool { return errors.Is(err, errNoPrefix) }

// foldersArePrefixes reports an object store, whose folders are only the prefixes that its keys share.
func (s *scope) foldersArePrefixes() bool {
	_, lists := s.dispatcher.Handlers[s.URL.Scheme()].(schemes.Lister)
	return lists && s.Traits().NoFolders
}

func isRoot(u *uri.URL) bool { return u.Path() == "" || u.Path() == "/" }

// namesFolder reports a URL whose spelling alone makes it a folder.
func namesFolder(u *uri.URL) bool { return isRoot(u) || strings.HasSuffix(u.Path(), "/") }

// runOnFile is Transfer.run for an operation on a file. In an object store, it fails with errIsPrefix if the name is a folder's.
func runOnFile(ctx context.Context, t *Transfer, opts RequestOptions, op operation) (*Exchange, error) {
	isKnownFile := opts.Version != "" || opts.start.url != nil
	if isKnownFile || !t.foldersArePrefixes() {
		return t.run(ctx, opts, op)
	}
	if namesFolder(t.URL) { // op would get a folder marker, or the bucket
		err := prefixFinder{t}.find(ctx, opts)
		return nil, cmp.Or(err, errIsPrefix)
	}
	ex, opErr := t.run(ctx, opts, op)
	if !errors.Is(opErr, fs.ErrNotExist) {
		return ex, opErr
	}
	err := prefixFinder{t}.find(ctx, opts)
	// A login that may read keys need not be allowed to list them.
	foundNoFolder := fault.IsAny(err, fs.ErrNotExist, schemes.ErrNotDir, fs.ErrPermission, errors.ErrUnsupported)
	if foundNoFolder && !errors.Is(err, schemes.ErrLogin) {
		return nil, opErr
	}
	return nil, cmp.Or(err, errIsPrefix)
}

// prefixFinder works out whether a transfer's URL is a folder of an object store.
type prefixFinder struct{ t *Transfer }

// isFolder reports that the store is an object store, and has shown the folder to exist.
func (f prefixFinder) isFolder(ctx context.Context) bool {
	return f.t.foldersArePrefixes() && f.find(ctx, RequestOptions{}) == nil
}

// find returns nil if the folder exists. It lists only as many pages as it takes to see that.
func (f prefixFinder) find(ctx context.Context, opts RequestOptions) error {
	opts = RequestOptions{Admission: opts.Admission, once: opts.once}
	var pager Pager
	for {
		page, err := pager.read(ctx, f.t.Fork(), opts)
		switch {
		case pager.foundNothing(page, err):
			return f.findEmpty(ctx, opts, err)
		case err != nil || pager.folderExists:
			return err
		case page.Next == "":
			return page.Incomplete
		}
	}
}

// findEmpty returns nil if a folder exists although its listing had no entries, or failed with listErr.
// Only the root, and a folder with a marker that the handler did not list, can exist and be empty.
func (f prefixFinder) findEmpty(ctx context.Context, opts RequestOptions, listErr error) error {
	if isRoot(f.t.URL) {
		return listErr
	}
	_, err := f.statKey(ctx, opts, f.t.URL.Join(""))
	if fault.IsAny(err, fs.ErrNotExist, fs.ErrInvalid, fs.ErrPermission) {
		return cmp.Or(listErr, errNoPrefix)
	}
	return err
}

// explainEmptyListing is findEmpty, but fails with [schemes.ErrNotDir] if the name is a file's.
func (f prefixFinder) explainEmptyListing(ctx context.Context, listErr error) error {
	folderErr := f.findEmpty(ctx, RequestOptions{}, listErr)
	if !errors.Is(folderErr, fs.ErrNotExist) || namesFolder(f.t.URL) {
		return folderErr
	}
	info, err := f.statKey(ctx, RequestOptions{}, f.t.URL)
	switch {
	case fault.IsAny(err, fs.ErrNotExist, fs.ErrPermission):
		return folderErr
	case err != nil || info.Mode.IsDir():
		return err
	}
	return schemes.ErrNotDir
}

// statKey describes exactly the key u, and does not look for a folder of that name.
func (f prefixFinder) statKey(ctx context.Context, opts RequestOptions, u *uri.URL) (schemes.Info, error) {
	opts.start = location{url: u}
	info, err := statOrOpen(ctx, f.t.at(u), opts)
	if errors.Is(err, schemes.ErrIsDir) {
		return folderInfo(), nil
	}
	return info, err
}
