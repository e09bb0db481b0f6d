package schemetest

import (
	"errors"
	"io/fs"
	"path"
	"testing"
)

// The spare files.
const (
	doomed    = "remove/old #1.txt"
	bystander = doomed + ".bak"
	nested    = "remove/folder/inner.txt"

	draft     = "rename/draft #1.txt"
	published = "rename/published.txt"
)

func (f *fixture) remove(t *testing.T) {
	must(t, f.client.Remove(t.Context(), f.url(doomed)))
	f.lacks(t, doomed)
	f.gives(t, bystander, f.spares[bystander])
	f.removeIfThere(t, doomed)

	folder := path.Dir(nested)
	for _, name := range []string{folder, folder + "/"} {
		_ = f.client.Remove(t.Context(), f.url(name)) // a store of keys may have nothing to refuse
		f.gives(t, nested, f.spares[nested])
	}
	f.removeIfThere(t, nested)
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
	err := f.client.Rename(t.Context(), f.url("rename/missing.txt"), f.url(published))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Rename of a missing file: got %v; want fs.ErrNotExist", err)
	}
	f.gives(t, published, f.spares[published])

	// The first new name has no folder yet, and the second is taken.
	from := draft
	for _, to := range []string{"rename/new/folder/100% +#.txt", published} {
		must(t, f.client.Rename(t.Context(), f.url(from), f.url(to)))
		f.holds(t, to, f.spares[draft])
		f.lacks(t, from)
		from = to
	}
}
