package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// A local folder is described in pages of localPage entries, up to pagesAtOnce of them in parallel.
const localPage, pagesAtOnce = 1000, 4

var errFolderMoved = fault.New(schemes.ErrChanged, "the folder was moved or unmounted while it was being listed")

// localLister lists local folders in pages, so that a huge one costs little more memory than its names.
type localLister struct{ remote.Handle }

// List implements [walk.Remote].
func (localLister) List(_ context.Context, u *uri.URL, _ bool) (*walk.Page, error) {
	path, err := disk.Path(u)
	if err != nil {
		return nil, fault.Before("list", u, err)
	}
	page, err := (&listedFolder{url: u, path: filepath.Clean(path)}).firstPage()
	return page, fault.Before("list", u, err)
}

// listedFolder is a local folder that is being listed. It is not open between its pages, since a walk may stop there.
type listedFolder struct {
	url   *uri.URL
	path  string
	inode fs.FileInfo
	// later has the names of the pages after the first. Each is joined by slashes, which takes half the memory of a slice.
	later []string
	// started returns the pages that are being described, in order.
	started []func() (*walk.Page, error)
}

// firstPage reads all the names, and describes the first of them.
func (l *listedFolder) firstPage() (*walk.Page, error) {
	dir, err := disk.OpenDir(l.path)
	if err != nil {
		if info, _ := os.Stat(l.path); info != nil && !info.IsDir() {
			return nil, schemes.ErrNotDir
		}
		return nil, err
	}
	defer dir.Close()
	if l.inode, err = dir.Stat(); err != nil {
		return nil, err
	}
	first, err := dir.Readdirnames(localPage)
	for err == nil {
		var names []string
		if names, err = dir.Readdirnames(localPage); len(names) > 0 {
			l.later = append(l.later, strings.Join(names, "/"))
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	page, err := l.describe(dir, first)
	if err != nil {
		return nil, err
	}
	if page.IsPlain = len(l.later) == 0; !page.IsPlain {
		page.More = l.nextPage
	}
	return page, nil
}

// nextPage also starts to describe the pages after it, since most of a huge folder's time goes into that.
func (l *listedFolder) nextPage(context.Context) (*walk.Page, error) {
	for len(l.later) > 0 && len(l.started) < pagesAtOnce {
		names := l.later[0]
		describe := sync.OnceValues(func() (*walk.Page, error) { return l.reopenAndDescribe(strings.Split(names, "/")) })
		l.later[0], l.later, l.started = "", l.later[1:], append(l.started, describe)
		go describe() //nolint:errcheck // its turn gets the error
	}
	page, err := l.started[0]()
	if err != nil {
		return nil, fault.Before("list", l.url, err)
	}
	if l.started = slices.Delete(l.started, 0, 1); len(l.started) > 0 {
		page.More = l.nextPage
	}
	return page, nil
}

func (l *listedFolder) reopenAndDescribe(names []string) (*walk.Page, error) {
	dir, err := disk.OpenDir(l.path)
	switch {
	case err != nil && !l.isInPlace():
		return nil, errFolderMoved
	case err != nil:
		return nil, err
	}
	defer dir.Close()
	return l.describe(dir, names)
}

// describe makes a page of some names. It fails if the folder itself has gone, and with it all the names that are left.
func (l *listedFolder) describe(dir *disk.Dir, names []string) (*walk.Page, error) {
	slices.Sort(names) // as the walk would, at a fraction of the cost
	listing := &schemes.Listing{Entries: make([]schemes.Info, 0, len(names))}
	for _, name := range names {
		stat, version, err := dir.Lstat(name)
		switch {
		case err == nil:
			listing.Entries = append(listing.Entries, describeEntry(l.url, l.path, stat, version))
		case !errors.Is(err, fs.ErrNotExist):
			listing.Incomplete = err
		}
	}
	if !l.isInPlace() {
		return nil, errFolderMoved
	}
	return &walk.Page{Listing: listing, Found: l.url, MarksLinks: true}, nil
}

func (l *listedFolder) isInPlace() bool {
	now, err := os.Stat(l.path)
	return err == nil && os.SameFile(l.inode, now)
}

// describeEntry describes an entry of the folder at that URL and path.
func describeEntry(folder *uri.URL, path string, stat fs.FileInfo, version string) schemes.Info {
	if !stat.IsDir() {
		return describe(folder.Join(stat.Name()), stat, version)
	}
	info := describe(folder.Join(stat.Name(), ""), stat, "")
	info.Mode = inherit.FolderMode(filepath.Join(path, stat.Name()), info.Mode)
	return info
}
