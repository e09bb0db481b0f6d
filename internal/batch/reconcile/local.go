package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// localPage is how many entries of a local folder are described at a time.
const localPage = 1000

// localTree lists local folders in pages, so that a huge one costs little more memory than its names.
type localTree struct{ tree.Site }

// List implements [tree.Remote].
func (localTree) List(_ context.Context, u *uri.URL, _ bool) (*tree.Page, error) {
	dir, err := disk.Path(u)
	var names []string
	if err == nil {
		names, err = readNames(filepath.Clean(dir))
	}
	if err != nil {
		return nil, fault.Before("list", u, err)
	}
	return pageOf(u, dir, names), nil
}

func readNames(dir string) ([]string, error) {
	info, err := os.Stat(dir) // to open a pipe would wait for its writer
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, schemes.ErrNotDir
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func pageOf(u *uri.URL, dir string, names []string) *tree.Page {
	count := min(len(names), localPage)
	listing := &schemes.Listing{Entries: make([]schemes.Info, 0, count)}
	for _, name := range names[:count] {
		stat, err := os.Lstat(filepath.Join(dir, name))
		switch {
		case err == nil:
			listing.Entries = append(listing.Entries, describe(u, name, stat))
		case !errors.Is(err, fs.ErrNotExist):
			listing.Incomplete = err
		}
	}
	clear(names[:count])
	page := &tree.Page{Listing: listing, Found: u, MarksLinks: true}
	if rest := names[count:]; len(rest) > 0 {
		page.More = func(context.Context) (*tree.Page, error) { return pageOf(u, dir, rest), nil }
	}
	return page
}

func describe(folder *uri.URL, name string, stat fs.FileInfo) schemes.Info {
	info := schemes.Info{URL: folder.Join(name), Name: name, Size: -1, Mode: stat.Mode(), ModTime: stat.ModTime()}
	switch {
	case stat.IsDir():
		info.URL = info.URL.Join("")
	case stat.Mode().IsRegular():
		info.Size = stat.Size()
	}
	return info
}
