package remotefs

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"time"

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

// fileInfo has only the facts on which a listing, a Stat and an Open agree for every scheme. The rest is in Sys.
type fileInfo struct {
	name    string
	size    int64
	mode    fs.FileMode
	modTime time.Time
	sys     *schemes.Info
}

func newInfo(name string, info schemes.Info) fileInfo {
	if info.Mode.IsDir() {
		return fileInfo{name: path.Base(name), mode: fs.ModeDir | 0o555, sys: &info}
	}
	return fileInfo{path.Base(name), max(info.Size, 0), info.Mode.Type() | 0o444, info.ModTime.UTC(), &info}
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return i.modTime }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return *i.sys }

type entry struct {
	fileInfo
	fs   *FS
	path string
	// needsStat marks an entry whose listing gave no size, or only a rough one.
	needsStat bool
}

func (e *entry) Type() fs.FileMode { return e.mode.Type() }

func (e *entry) Info() (fs.FileInfo, error) {
	if e.needsStat && e.mode.IsRegular() {
		return e.fs.Stat(e.path)
	}
	return e.fileInfo, nil
}
