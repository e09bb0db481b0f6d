// Package remotefs presents a remote folder as an [fs.FS].
//
// It may assume that listings come sorted by name, and that bodies are whole or fail.
package remotefs

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Remote is what the file system needs of a client.
type Remote struct {
	Open func(u *uri.URL) (io.ReadCloser, schemes.Info, error)
	Stat func(u *uri.URL) (schemes.Info, error)
	// List yields entries by name.
	List func(u *uri.URL) iter.Seq2[schemes.Info, error]
}

// FS is safe for concurrent use.
type FS struct {
	remote Remote
	base   *uri.URL

	// listed holds the entries whose URLs are not their folder's plus their
	// name: those of a gopher menu, and web folders, which need their slash.
	mu     sync.Mutex
	listed map[string]schemes.Info
}

// New returns the file system at base.
func New(remote Remote, base *uri.URL) *FS {
	return &FS{remote: remote, base: base, listed: map[string]schemes.Info{}}
}

// locate also reports whether name is already known to be a folder.
func (f *FS) locate(name string) (u *uri.URL, isFolder bool, err error) {
	if !fs.ValidPath(name) {
		return nil, false, fs.ErrInvalid
	}
	if name == "." {
		return f.base, true, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, ok := f.listed[name]; ok {
		return info.URL, info.Mode.IsDir(), nil
	}
	return f.base.Join(strings.Split(name, "/")...), false, nil
}

// Open implements [fs.FS].
func (f *FS) Open(name string) (fs.File, error) {
	u, isFolder, err := f.locate(name)
	if err == nil && !isFolder {
		var body io.ReadCloser
		var info schemes.Info
		if body, info, err = f.remote.Open(u); err == nil && !dispatch.LedToFolder(u, info) {
			return newFile(name, body, info), nil
		} else if err == nil {
			body.Close()
		}
	}
	if err != nil && !errors.Is(err, schemes.ErrIsDir) {
		return nil, pathError("open", name, err)
	}
	entries, err := f.ReadDir(name)
	if err != nil && len(entries) == 0 {
		return nil, err
	}
	return &folder{info: newInfo(name, schemes.Info{Mode: fs.ModeDir}), entries: entries, err: err}, nil
}

// Stat implements [fs.StatFS].
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	u, isFolder, err := f.locate(name)
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	info, err := f.remote.Stat(u)
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	if isFolder || dispatch.LedToFolder(u, info) {
		info.Mode = fs.ModeDir
	}
	if lacksSize(info) {
		info.Size, err = f.measure(u)
	}
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return newInfo(name, info), nil
}

// ReadDir implements [fs.ReadDirFS]. With an error, it returns what it could read.
func (f *FS) ReadDir(name string) (entries []fs.DirEntry, err error) {
	u, _, err := f.locate(name)
	if err != nil {
		return nil, pathError("readdir", name, err)
	}
	for info, listErr := range f.remote.List(u) {
		if listErr != nil {
			err = pathError("readdir", name, listErr)
			continue
		}
		// No path could name these, or they lead outside the folder.
		if !fs.ValidPath(info.Name) || strings.Contains(info.Name, "/") || info.Mode&fs.ModeIrregular != 0 {
			continue
		}
		child := path.Join(name, info.Name)
		usual, _, _ := f.locate(child)
		isWebFolder := info.Mode.IsDir() && strings.HasPrefix(info.URL.Scheme(), "http")
		if isWebFolder || usual.Path() != strings.TrimSuffix(info.URL.Path(), "/") {
			f.mu.Lock()
			f.listed[child] = info
			f.mu.Unlock()
		}
		entries = append(entries, &entry{fileInfo: newInfo(child, info), fs: f, path: child, unsure: info.Approximate || lacksSize(info)})
	}
	return entries, err
}

func pathError(op, name string, err error) error { return &fs.PathError{Op: op, Path: name, Err: err} }
