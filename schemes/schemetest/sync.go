package schemetest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fetch/fetch"
)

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
