// Package file opens, lists and stores local files by their file: URLs.
//
// It assumes that the client's policy has allowed the URL, and reaches whatever
// the process may.
package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. It has no settings yet.
type Config struct{}

// New is the [schemes.Factory] for file URLs.
func (Config) New(env *schemes.Env) (schemes.Handler, error) { return &handler{env: env}, nil }

type handler struct {
	env     *schemes.Env
	uploads replace.Quirks
}

func (*handler) Traits() schemes.Traits { return schemes.Traits{ChecksUploads: true, Local: true} }

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	path, err := Path(req.URL)
	if err != nil {
		return nil, err
	}
	f, stat, err := h.open(ctx, path)
	if err != nil {
		return nil, err
	}
	resp, err := respond(f, stat, req)
	if err != nil {
		f.Close()
	}
	return resp, err
}

func respond(f *os.File, stat fs.FileInfo, req *schemes.Request) (_ *schemes.Response, err error) {
	if stat.IsDir() {
		return nil, schemes.ErrIsDir
	}
	// The time of a pipe or a terminal moves with each write, which is no other version.
	resp := &schemes.Response{Info: describe(stat), Body: f, Steady: !filekind.IsFile(stat)}
	if filekind.IsFile(stat) {
		resp.Info.Mode, resp.Info.Version = inherit.SourceMode(f, stat), disk.Version(f, stat)
	}
	if stat.Size() == 0 && hasBytes(f) { // files that the kernel makes up, as in /proc, claim to be empty
		resp.Info.Size, resp.Info.Ranges = -1, false
	}
	if !resp.Info.Ranges {
		return resp, nil
	}
	resp.Body, resp.Steady = newUnchangedFile(f, stat, resp.Info.Version, req), true
	if req.Offset > 0 {
		resp.Offset, err = f.Seek(req.Offset, io.SeekStart)
	}
	return resp, err
}

func hasBytes(f *os.File) bool {
	n, _ := f.ReadAt(make([]byte, 1), 0)
	return n > 0
}

func (*handler) Stat(_ context.Context, req *schemes.Request) (schemes.Info, error) {
	path, err := Path(req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	stat, err := os.Stat(path)
	if err != nil {
		return schemes.Info{}, err
	}
	return describeAt(path, stat), nil
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	if info, err := h.Stat(ctx, req); err != nil {
		return nil, err
	} else if !info.Mode.IsDir() {
		return nil, schemes.ErrNotDir
	}
	path, _ := Path(req.URL)
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	listing := &schemes.Listing{Entries: make([]schemes.Info, 0, len(entries))}
	for _, entry := range entries {
		req.Alive()
		stat, err := entry.Info()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				listing.Incomplete = err
			}
			continue
		}
		info := describeAt(filepath.Join(path, entry.Name()), stat)
		info.URL = req.URL.Join(info.Name)
		if stat.IsDir() {
			info.URL = info.URL.Join("")
		}
		listing.Entries = append(listing.Entries, info)
	}
	return listing, nil
}

// describeAt is describe, with a file's version, and the mode that a folder's copy may have. A file gets that mode when it is opened.
func describeAt(path string, stat fs.FileInfo) schemes.Info {
	info := describe(stat)
	switch {
	case stat.IsDir():
		info.Mode = inherit.FolderMode(path, info.Mode)
	case filekind.IsFile(stat):
		info.Version = disk.VersionAt(path, stat)
	}
	return info
}

func describe(stat fs.FileInfo) schemes.Info {
	info := schemes.Info{Name: stat.Name(), Size: -1, Mode: filekind.Mode(stat), ModTime: stat.ModTime()}
	if filekind.IsFile(stat) {
		info.Size, info.Ranges = stat.Size(), true
		info.MediaType = mime.TypeByExtension(filepath.Ext(stat.Name()))
	}
	return info
}

// Path returns the local path that a file URL names, by RFC 8089. The URL is
// decoded exactly once. A host other than localhost is a UNC server on
// Windows, and an error elsewhere.
func Path(u *uri.URL) (string, error) { return disk.Path(u) }

// URL returns the file URL of a local path, which may be relative. Every
// character is taken literally, "#", "?" and "%" included.
func URL(path string) (*uri.URL, error) { return disk.URL(path) }
