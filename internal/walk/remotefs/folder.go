package remotefs

import (
	"cmp"
	"io"
	"io/fs"
	"path"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// folder is listed when its entries are first needed.
type folder struct {
	fs   *FS
	path string
	url  *uri.URL
	// redirected says that a web server led here from the name without its slash.
	redirected bool

	listed  bool
	entries []fs.DirEntry
	// err is why entries are missing.
	err error
}

func (f *folder) list() {
	if f.listed {
		return
	}
	f.entries, f.err = f.fs.list(f.path, f.url)
	f.listed = true
	if f.redirected && f.err == nil {
		f.fs.indexed.Set(f.path, true)
	}
}

func (f *folder) Stat() (fs.FileInfo, error) {
	return newInfo(f.path, schemes.Info{URL: f.url.WithoutUser(), Name: path.Base(f.path), Size: -1, Mode: fs.ModeDir}), nil
}

func (f *folder) Close() error { return nil }

func (f *folder) Read([]byte) (int, error) { return 0, pathError("read", f.path, schemes.ErrIsDir) }

func (f *folder) ReadDir(n int) (entries []fs.DirEntry, err error) {
	f.list()
	switch {
	case n <= 0:
		n, err = len(f.entries), f.err
	case len(f.entries) == 0:
		err = cmp.Or(f.err, io.EOF)
	}
	n = min(n, len(f.entries))
	entries, f.entries = f.entries[:n:n], f.entries[n:]
	return entries, err
}
