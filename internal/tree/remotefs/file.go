package remotefs

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/fetch/fetch/schemes"
)

// fileInfo keeps only what a listing, a Stat and an Open agree on everywhere.
type fileInfo struct {
	name    string
	size    int64
	mode    fs.FileMode
	modTime time.Time
}

func newInfo(name string, info schemes.Info) fileInfo {
	if info.Mode.IsDir() {
		return fileInfo{name: path.Base(name), mode: fs.ModeDir | 0o555}
	}
	return fileInfo{path.Base(name), max(info.Size, 0), info.Mode.Type() | 0o444, info.ModTime.UTC()}
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return i.modTime }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }

type entry struct {
	fileInfo
	fs   *FS
	path string
	// unsure marks an entry whose listing gave no size, or only a rough one.
	unsure bool
}

func (e *entry) Type() fs.FileMode { return e.mode.Type() }

func (e *entry) Info() (fs.FileInfo, error) {
	if e.unsure && e.mode.IsRegular() {
		return e.fs.Stat(e.path)
	}
	return e.fileInfo, nil
}

type folder struct {
	info    fileInfo
	entries []fs.DirEntry
	// err is why entries are missing.
	err error
}

func (f *folder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *folder) Close() error               { return nil }

func (f *folder) Read([]byte) (int, error) {
	return 0, pathError("read", f.info.name, schemes.ErrIsDir)
}

func (f *folder) ReadDir(n int) (entries []fs.DirEntry, err error) {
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
