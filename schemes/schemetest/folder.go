package schemetest

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// tree returns the paths below the folder "tree".
func (f *fixture) tree() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		if below, ok := strings.CutPrefix(name, "tree/"); ok {
			names = append(names, below)
		}
	}
	return names
}

func (f *fixture) list(t *testing.T) {
	for _, folder := range []string{"tree", "tree/"} {
		var names []string
		for info, err := range f.client.List(t.Context(), f.url(folder), fetch.WithRecursion()) {
			must(t, err)
			if info.Mode.IsDir() {
				continue
			}
			names = append(names, info.Name)
			if info.Size >= 0 && info.Size != int64(len(f.files["tree/"+info.Name])) {
				t.Errorf("%s has the size %d", info.Name, info.Size)
			}
		}
		slices.Sort(names)
		sameNames(t, "the files below "+folder, names, f.tree())
	}
	f.failsToList(t, "missing/", fs.ErrNotExist)
	f.failsToList(t, "tree/a.txt", fetch.ErrNotDir)
}

func (f *fixture) failsToList(t *testing.T, name string, want error) {
	t.Helper()
	var got error
	for _, err := range f.client.List(t.Context(), f.url(name)) {
		got = errors.Join(got, err)
	}
	if !errors.Is(got, want) {
		t.Errorf("List of %s: got %v; want %v", name, got, want)
	}
}

func (f *fixture) fs(t *testing.T) {
	fsys, err := f.client.FS(t.Context(), f.url("tree/"))
	must(t, err)
	must(t, fstest.TestFS(fsys, f.tree()...))
}

func (f *fixture) mirror(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
		var count int
		for result := range f.client.Mirror(t.Context(), f.url("tree/"), dir) {
			count++
			if isWrong := result.Err != nil || result.Status != want && !f.NoTimes; isWrong {
				t.Errorf("got %+v; want %s", result, want)
			}
		}
		if count != len(f.tree()) {
			t.Errorf("got %d results; want %d", count, len(f.tree()))
		}
	}
	for _, name := range f.tree() {
		sameFile(t, filepath.Join(dir, filepath.FromSlash(name)), f.files["tree/"+name])
	}
}

// The rest of this file reads pages as the handler gives them, since a client hides some of their faults.

// maxPages is far more than ten entries need, even with empty pages between them.
const maxPages = 1000

// page returns one page of the folder "tree", without that folder's own marker.
func (f *fixture) page(t *testing.T, cursor string, deep bool) (page schemes.Listing) {
	list := func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		req.Cursor, req.Deep = cursor, deep
		listing, err := f.handler.(schemes.Lister).List(ctx, req)
		if err != nil {
			return nil, err
		}
		page = *listing
		page.Entries = slices.DeleteFunc(slices.Clone(page.Entries), func(entry schemes.Info) bool {
			return uri.Unescape(entry.URL.Path()) == uri.Unescape(req.URL.Path())
		})
		return &schemes.Response{Body: http.NoBody}, nil
	}
	must(t, f.readFrom(t, list, "tree/"))
	must(t, page.Incomplete)
	return page
}

// pagesFrom follows the cursors to their end.
func (f *fixture) pagesFrom(t *testing.T, cursor string, deep bool) (pages []schemes.Listing) {
	followed := map[string]bool{}
	for len(pages) < maxPages {
		followed[cursor] = true
		page := f.page(t, cursor, deep)
		pages, cursor = append(pages, page), page.Next
		if cursor == "" {
			return pages
		}
		if followed[cursor] {
			t.Fatalf("Listing.Next repeats the cursor %q", cursor)
		}
	}
	t.Fatalf("Listing.Next is not empty after %d pages", maxPages)
	return nil
}

// namesOn returns the names in order. A folder comes once, though stores may repeat one.
func namesOn(pages []schemes.Listing) (files, folders []string) {
	for _, page := range pages {
		for _, entry := range page.Entries {
			name, isMarker := strings.CutSuffix(entry.Name, "/")
			if isMarker || entry.Mode.IsDir() {
				folders = append(folders, name)
			} else {
				files = append(files, name)
			}
		}
	}
	slices.Sort(files)
	slices.Sort(folders)
	return files, slices.Compact(folders)
}

func sameNames(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q; want %q", what, got, want)
	}
}

func (f *fixture) pages(t *testing.T) {
	pages := f.pagesFrom(t, "", false)
	if len(pages) == 1 {
		t.Skip("the handler gave the folder on one page")
	}
	var wantFiles, wantFolders []string
	for _, name := range f.tree() {
		if folder, _, isNested := strings.Cut(name, "/"); isNested {
			wantFolders = append(wantFolders, folder)
		} else {
			wantFiles = append(wantFiles, name)
		}
	}
	files, folders := namesOn(pages)
	sameNames(t, "the files on all pages", files, wantFiles)
	sameNames(t, "the folders on all pages", folders, slices.Compact(wantFolders))

	// A client that retries a page sends its cursor again.
	again, _ := namesOn(f.pagesFrom(t, pages[0].Next, false))
	before, _ := namesOn(pages[1:])
	sameNames(t, "the files after a cursor that is used again", again, before)
}

func (f *fixture) deep(t *testing.T) {
	isDeep := func(page schemes.Listing) bool { return page.Deep }
	pages := f.pagesFrom(t, "", true)
	if !slices.ContainsFunc(pages, isDeep) {
		t.Skip("the handler does not take the hint")
	}
	for i, page := range pages {
		if !page.Deep {
			t.Errorf("Listing.Deep is not set on page %d of %d", i+1, len(pages))
		}
	}
	files, _ := namesOn(pages)
	sameNames(t, "the files of a deep listing", files, f.tree())
	if slices.ContainsFunc(f.pagesFrom(t, "", false), isDeep) {
		t.Error("Listing.Deep is set, though Request.Deep is not")
	}
}
