package schemetest

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch"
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
