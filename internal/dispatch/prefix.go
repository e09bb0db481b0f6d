package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file finds the folders of a store that has none, but only keys that start alike.

var (
	errIsPrefix = fault.New(schemes.ErrIsDir, "is a folder")
	errNoPrefix = fault.New(fs.ErrNotExist, "no such folder: no key starts with its name")
)

// IsUnusedPrefix reports a folder that is missing from a store which answered for it.
func IsUnusedPrefix(err error) bool { return errors.Is(err, errNoPrefix) }

func (t *Transfer) hasPrefixes() bool {
	_, lists := t.dispatcher.Handlers[t.URL.Scheme()].(schemes.Lister)
	return lists && t.dispatcher.Traits(t.URL.Scheme()).NoFolders
}

func isRoot(u *uri.URL) bool { return u.Path() == "" || u.Path() == "/" }

func namesFolder(u *uri.URL) bool { return isRoot(u) || strings.HasSuffix(u.Path(), "/") }

// runOnFile is run for an operation on a file. It fails with errIsPrefix if the name is a folder's.
func (t *Transfer) runOnFile(ctx context.Context, opts RequestOptions, op operation) (*Exchange, error) {
	wasFile := opts.Version != "" || opts.at != nil
	if wasFile || !t.hasPrefixes() {
		return t.run(ctx, opts, op)
	}
	if namesFolder(t.URL) { // the store would give a marker, or the bucket
		return nil, cmp.Or(t.findFolder(ctx, opts), errIsPrefix)
	}
	ex, missing := t.run(ctx, opts, op)
	if !errors.Is(missing, fs.ErrNotExist) {
		return ex, missing
	}
	err := t.findFolder(ctx, opts)
	// The right to read keys does not bring the right to list them.
	if isAny(err, fs.ErrNotExist, schemes.ErrNotDir, fs.ErrPermission, errors.ErrUnsupported) && !errors.Is(err, schemes.ErrLogin) {
		return nil, missing
	}
	return nil, cmp.Or(err, errIsPrefix)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// findFolder lists the transfer's URL until that proves to be a folder.
func (t *Transfer) findFolder(ctx context.Context, opts RequestOptions) error {
	opts = RequestOptions{Admission: opts.Admission, once: opts.once}
	var pager Pager
	for {
		page, err := t.Fork().readPage(ctx, opts, &pager)
		switch {
		case pager.foundNothing(page, err):
			return t.findEmptyFolder(ctx, opts, err)
		case err != nil || pager.hasShown:
			return err
		case page.Next == "":
			return page.Incomplete
		}
	}
}

// findEmptyFolder takes a listing of nothing, which may have ended in listErr.
// Only the root, and a folder with a marker that the handler left out, can be empty.
func (t *Transfer) findEmptyFolder(ctx context.Context, opts RequestOptions, listErr error) error {
	if isRoot(t.URL) {
		return listErr
	}
	_, err := t.describeKey(ctx, opts, t.URL.Join(""))
	if isAny(err, fs.ErrNotExist, fs.ErrInvalid, fs.ErrPermission) {
		return cmp.Or(listErr, errNoPrefix)
	}
	return err
}

// listUnusedPrefix is List for a name that no key is below: an empty folder, a file or nothing.
func (t *Transfer) listUnusedPrefix(ctx context.Context, pager *Pager, listErr error) (*schemes.Listing, *uri.URL, error) {
	err := t.findEmptyFolder(ctx, RequestOptions{}, listErr)
	if errors.Is(err, fs.ErrNotExist) && !namesFolder(t.URL) {
		err = t.explainNoFolder(ctx, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return &schemes.Listing{Deep: pager.isDeep}, cmp.Or(pager.at, t.URL).WithoutUser(), nil
}

// explainNoFolder returns missing, unless the name is a key.
func (t *Transfer) explainNoFolder(ctx context.Context, missing error) error {
	info, err := t.describeKey(ctx, RequestOptions{}, t.URL)
	switch {
	case isAny(err, fs.ErrNotExist, fs.ErrPermission):
		return missing
	case err != nil || info.Mode.IsDir():
		return err
	}
	return schemes.ErrNotDir
}

// describeKey asks the handler about u, and takes its word.
func (t *Transfer) describeKey(ctx context.Context, opts RequestOptions, u *uri.URL) (schemes.Info, error) {
	opts.at = u
	info, err := t.dispatcher.Transfer(u, t.access).statOrOpen(ctx, opts)
	if errors.Is(err, schemes.ErrIsDir) {
		return folderInfo(), nil
	}
	return info, err
}
