package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// localPage is how many entries of a local folder are described at a time.
const localPage = 1000

// localLister lists local folders in pages, so that a huge one costs little more memory than its names.
type localLister struct{ remote.Handle }

// List implements [walk.Remote].
func (localLister) List(_ context.Context, u *uri.URL, _ bool) (*walk.Page, error) {
	dir, err := disk.Path(u)
	if err != nil {
		return nil, fault.Before("list", u, err)
	}
	folder := &listedFolder{url: u, dir: filepath.Clean(dir)}
	if folder.inode, err = os.Stat(folder.dir); err != nil {
		return nil, fault.Before("list", u, err)
	}
	pages, err := folder.readNames()
	if err != nil {
		return nil, fault.Before("list", u, err)
	}
	return folder.page(pages)
}

// listedFolder is a local folder that is being listed.
type listedFolder struct {
	url   *uri.URL
	dir   string
	inode fs.FileInfo
}

// readNames returns at least one page. Each is its names with slashes between, which takes half the memory of a slice.
func (l *listedFolder) readNames() (pages []string, err error) {
	if !l.inode.IsDir() { // to open a pipe would wait for its writer
		return nil, schemes.ErrNotDir
	}
	folder, err := os.Open(l.dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(localPage)
		if len(names) > 0 || len(pages) == 0 {
			pages = append(pages, strings.Join(names, "/"))
		}
		if errors.Is(err, io.EOF) {
			return pages, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// page describes the first of pages. It fails if the folder itself has gone, and with it all the names that are left.
func (l *listedFolder) page(pages []string) (*walk.Page, error) {
	names := strings.FieldsFunc(pages[0], func(r rune) bool { return r == '/' })
	pages[0] = ""
	listing := &schemes.Listing{Entries: make([]schemes.Info, 0, len(names))}
	for _, name := range names {
		info, err := lstat(l.url.Join(name), filepath.Join(l.dir, name))
		switch {
		case err == nil:
			listing.Entries = append(listing.Entries, info)
		case !errors.Is(err, fs.ErrNotExist):
			listing.Incomplete = err
		}
	}
	if now, err := os.Stat(l.dir); err != nil || !os.SameFile(l.inode, now) {
		return nil, fault.Before("list", l.url, fault.New(schemes.ErrChanged, "the folder was moved or unmounted while it was being listed"))
	}
	page := &walk.Page{Listing: listing, Found: l.url, MarksLinks: true}
	if rest := pages[1:]; len(rest) > 0 {
		page.More = func(context.Context) (*walk.Page, error) { return l.page(rest) }
	}
	return page, nil
}

// lstat describes what is at path, whose URL is u.
func lstat(u *uri.URL, path string) (schemes.Info, error) {
	stat, err := os.Lstat(path)
	if err != nil {
		return schemes.Info{}, err
	}
	info := describe(u, stat)
	if stat.IsDir() {
		info.Mode = inherit.FolderMode(path, info.Mode)
	}
	return info, nil
}

func describe(u *uri.URL, stat fs.FileInfo) schemes.Info {
	info := schemes.Info{URL: u, Name: stat.Name(), Size: -1, Mode: filekind.Mode(stat), ModTime: stat.ModTime()}
	switch {
	case stat.IsDir():
		info.URL = u.Join("")
	case filekind.IsFile(stat):
		info.Size, info.Version = stat.Size(), disk.Version(stat)
	}
	return info
}
