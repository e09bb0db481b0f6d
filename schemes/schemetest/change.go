package schemetest

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"
)

// disposableFiles are the files for Remove and Rename to use up. Each holds its own name.
var disposableFiles = []string{doomed, bystander, nested, draft, published}

const (
	doomed    = "old #1.txt"
	bystander = doomed + ".bak"
	nested    = "folder/inner.txt"
	draft     = "draft #1.txt"
	published = "published.txt"

	// disposableDir is where the served folder has them.
	disposableDir = "spares/"
)

// provide returns a folder with those disposable files. It uploads them if it can, since a
// server may have no right to change what the test's own user wrote.
func (f *fixture) provide(t *testing.T, names ...string) (dir string) {
	if !f.uploads() {
		return disposableDir
	}
	dir = "uploaded spares/"
	for _, name := range names {
		_, err := f.client.Upload(t.Context(), f.url(dir+name), strings.NewReader(name))
		must(t, err)
	}
	return dir
}

func (f *fixture) remove(t *testing.T) {
	dir := f.provide(t, doomed, bystander, nested)
	err := f.client.Remove(t.Context(), f.url(dir+doomed))
	if errors.Is(err, errors.ErrUnsupported) {
		f.gives(t, dir+doomed, []byte(doomed))
		t.Skip("the server does not remove, though the handler offers to")
	}
	must(t, err)
	f.lacks(t, dir+doomed)
	f.gives(t, dir+bystander, []byte(bystander))
	f.removeIfThere(t, dir+doomed)

	folder := path.Dir(dir + nested)
	for _, name := range []string{folder, folder + "/"} {
		_ = f.client.Remove(t.Context(), f.url(name)) // a store of keys may have nothing to refuse
		f.gives(t, dir+nested, []byte(nested))
	}
	f.removeIfThere(t, dir+nested)
	f.removeIfThere(t, folder)
	f.lacks(t, folder)
}

// removeIfThere allows for stores that cannot tell whether there was anything.
func (f *fixture) removeIfThere(t *testing.T, name string) {
	t.Helper()
	err := f.client.Remove(t.Context(), f.url(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Remove of %s: got %v; want nil or fs.ErrNotExist", name, err)
	}
}

func (f *fixture) rename(t *testing.T) {
	dir := f.provide(t, draft, published)
	err := f.client.Rename(t.Context(), f.url(dir+"missing.txt"), f.url(dir+published))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Rename of a missing file: got %v; want fs.ErrNotExist", err)
	}
	f.gives(t, dir+published, []byte(published))

	// The first new name has no folder yet, and the second is taken.
	from := dir + draft
	for _, to := range []string{dir + "new/folder/100% +#.txt", dir + published} {
		must(t, f.client.Rename(t.Context(), f.url(from), f.url(to)))
		f.holds(t, to, []byte(draft))
		f.lacks(t, from)
		from = to
	}
}
