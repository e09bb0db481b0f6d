package schemetest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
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
	if errors.Is(err, errors.ErrUnsupported) {
		f.gives(t, dir+published, []byte(published))
		t.Skip("the server does not rename, though the handler offers to")
	}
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

func (f *fixture) upload(t *testing.T) {
	const name = "new folder/up #1.bin"
	whole := f.files[large]
	for _, want := range [][]byte{whole, nil, whole[:1000]} {
		// The second reader has no known length.
		for _, r := range []io.Reader{bytes.NewReader(want), io.MultiReader(bytes.NewReader(want))} {
			result, err := f.client.Upload(t.Context(), f.url(name), r)
			if err != nil || result.Bytes != int64(len(want)) {
				t.Errorf("got %+v; want %d bytes", result, len(want))
			}
			f.holds(t, name, want)
		}
	}
	_, err := f.client.Copy(t.Context(), f.url(large), f.url("new folder/"))
	must(t, err)
	f.holds(t, "new folder/"+large, whole)
}

func (f *fixture) failedUpload(t *testing.T) {
	const name = "kept/old.txt"
	old := []byte("the old content")
	_, err := f.client.Upload(t.Context(), f.url(name), bytes.NewReader(old))
	must(t, err)
	for _, failure := range []error{errors.New("the source failed"), io.ErrUnexpectedEOF} {
		source := io.MultiReader(bytes.NewReader(f.files[large][:200_000]), iotest.ErrReader(failure))
		if _, err := f.client.Upload(t.Context(), f.url(name), source); !errors.Is(err, failure) {
			t.Errorf("got %v; want %v", err, failure)
		}
		f.holds(t, name, old)
	}
}

// create shows that a file which is being written, or is given up, does not get its name.
func (f *fixture) create(t *testing.T) {
	const name = "created/file.bin"
	write := func(content []byte) *fetch.Writer {
		w, err := f.client.Create(t.Context(), f.url(name))
		must(t, err)
		t.Cleanup(func() { w.Close() })
		_, err = w.Write(content)
		must(t, err)
		return w
	}
	first := f.files[large][:300_000]
	w := write(first)
	f.lacks(t, name)
	_, err := w.Commit()
	must(t, err)
	f.holds(t, name, first)
	if err := write(f.files[large]).Close(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Close without Commit gave %v; want fs.ErrClosed", err)
	}
	f.holds(t, name, first)
}

// source checks a handler that keeps the media type of a copy's source.
func (f *fixture) source(t *testing.T) {
	const name, sources, callers = "copies/typed", "application/x-source", "application/x-caller"
	const source, text = "data:" + sources + ",text", "text"
	hasType := func(want string) bool {
		info, err := f.client.Stat(t.Context(), f.url(name))
		return err == nil && strings.HasPrefix(info.MediaType, want)
	}
	_, err := f.client.Copy(t.Context(), source, f.url(name))
	if errors.Is(err, fetch.ErrBlocked) || errors.Is(err, fetch.ErrUnknownScheme) {
		t.Skip("the client may not open data URLs")
	}
	must(t, err)
	f.holds(t, name, []byte(text))
	if !hasType(sources) {
		t.Skip("the handler does not keep a source's media type")
	}
	_, err = f.client.Upload(t.Context(), f.url(name), strings.NewReader(text))
	must(t, err)
	if hasType(sources) {
		t.Error("an upload with no Source got the media type of an earlier one")
	}
	_, err = f.client.Copy(t.Context(), source, f.url(name), fetch.WithHeader("Content-Type", callers))
	must(t, err)
	if !hasType(callers) {
		t.Error("the caller's Content-Type did not win over Source.MediaType")
	}
}

func (f *fixture) syncs() bool { return f.uploads() && f.scheme.List }

// sync makes the folder name hold what the local folder dir holds.
func (f *fixture) sync(t *testing.T, dir, name string) {
	t.Helper()
	for result := range f.client.Sync(t.Context(), dir, f.url(name)) {
		if errors.Is(result.Err, fetch.ErrBlocked) || errors.Is(result.Err, fetch.ErrUnknownScheme) {
			t.Skip("the client may not read local files")
		}
		must(t, result.Err)
	}
}

func (f *fixture) makeFolder(t *testing.T) {
	dir := t.TempDir()
	// The second run finds the upper folders there.
	for _, name := range []string{"a #1/empty", "a #1/other"} {
		must(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
		f.sync(t, dir, "made/below")
		info, err := f.client.Stat(t.Context(), f.url("made/below/"+name+"/"))
		if err != nil || !info.Mode.IsDir() {
			t.Errorf("Stat of the new folder %s: got %v, %v; want a folder", name, info.Mode, err)
		}
	}
}

func (f *fixture) setModTime(t *testing.T) {
	dir := t.TempDir()
	local := filepath.Join(dir, "file")
	// The second version is the older, which only a kept time can show.
	for i, content := range []string{"new", "old"} {
		modTime := f.modTime.Add(-time.Duration(i) * time.Hour)
		must(t, os.WriteFile(local, []byte(content), 0o644))
		must(t, os.Chtimes(local, modTime, modTime))
		f.sync(t, dir, "dated")
		f.holds(t, "dated/file", []byte(content))
		info, err := f.client.Stat(t.Context(), f.url("dated/file"))
		if err != nil || info.ModTime.Unix() != modTime.Unix() {
			t.Errorf("got the time %v, %v; want %v, as UploadRequest.ModTime had it", info.ModTime, err, modTime)
		}
	}
}
