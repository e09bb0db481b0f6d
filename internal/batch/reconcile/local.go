package reconcile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	var pages []string
	if err == nil {
		pages, err = readNames(filepath.Clean(dir))
	}
	if err != nil {
		return nil, fault.Before("list", u, err)
	}
	return pageOf(u, dir, pages), nil
}

// readNames returns at least one page. Each is its names with slashes between, which takes half the memory of a slice.
func readNames(dir string) (pages []string, err error) {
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
	for {
		names, err := folder.Readdirnames(localPage)
		isEnd := errors.Is(err, io.EOF)
		if len(names) > 0 || len(pages) == 0 {
			pages = append(pages, strings.Join(names, "/"))
		}
		if err != nil {
			return pages, errorIf(!isEnd, err)
		}
	}
}

func pageOf(u *uri.URL, dir string, pages []string) *tree.Page {
	names := strings.FieldsFunc(pages[0], func(r rune) bool { return r == '/' })
	pages[0] = ""
	listing := &schemes.Listing{Entries: make([]schemes.Info, 0, len(names))}
	for _, name := range names {
		stat, err := os.Lstat(filepath.Join(dir, name))
		switch {
		case err == nil:
			listing.Entries = append(listing.Entries, describe(u, name, stat))
		case !errors.Is(err, fs.ErrNotExist):
			listing.Incomplete = err
		}
	}
	page := &tree.Page{Listing: listing, Found: u, MarksLinks: true}
	if rest := pages[1:]; len(rest) > 0 {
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
