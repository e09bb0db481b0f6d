package remotefs

import (
	"io/fs"
	"path"
	"time"

	"github.com/fetch/fetch/schemes"
)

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
