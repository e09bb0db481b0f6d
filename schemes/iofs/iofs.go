// Package iofs serves an [fs.FS] as a scheme, so that code which takes URLs can be
// tested in memory, or read the files embedded in its program.
//
// A URL's path names the file, and its host and query count for nothing: once
// registered as mem, both mem:///a/b.txt and mem://host/a/b.txt open a/b.txt.
//
// A file with no time, as in [testing/fstest.MapFS] or [embed.FS], has a hash of
// its content as its version. Only reading can show that such a file has changed,
// so each request reads it through, unless the file system is an embed.FS. A file
// with a time is taken to be unchanged while its time and size are.
package iofs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"path"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler.
type Config struct {
	// FS holds the files. It is required, and must be safe for concurrent use.
	FS fs.FS
}

// New is the [schemes.Factory] for the files of c.FS.
func (c Config) New(*schemes.Env) (schemes.Handler, error) {
	if c.FS == nil {
		return nil, fmt.Errorf("%w: iofs.Config has no FS", fs.ErrInvalid)
	}
	return &handler{fsys: c.FS, hashes: newHashes(c.FS)}, nil
}

type handler struct {
	fsys   fs.FS
	hashes *hashes
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	name, info, err := h.find(req.URL)
	switch {
	case err != nil:
		return nil, err
	case info.Mode.IsDir():
		return nil, schemes.ErrIsDir
	case !info.Mode.IsRegular():
		// Opening a pipe could wait for ever.
		return nil, fmt.Errorf("%w: not a regular file", errors.ErrUnsupported)
	}
	info.Version, err = h.version(ctx, req, name, info)
	if err != nil {
		return nil, err
	}
	offset := min(req.Offset, info.Size)
	body, err := openBody(ctx, h.fsys, name, offset, req.Alive)
	if err != nil {
		return nil, err
	}
	body.unchanged = func() error { return h.checkUnchanged(ctx, req, info) }
	return &schemes.Response{Info: info, Body: body, Offset: offset}, nil
}

// checkUnchanged revalidates a file once it has been read to its end.
func (h *handler) checkUnchanged(ctx context.Context, req *schemes.Request, opened schemes.Info) error {
	now, err := h.Stat(ctx, req)
	if err != nil {
		return ctx.Err() // a file that has gone was still read whole
	}
	hasChanged := now.Version != opened.Version || now.Size != opened.Size || !now.ModTime.Equal(opened.ModTime)
	if hasChanged {
		return fmt.Errorf("%w while it was being read", schemes.ErrChanged)
	}
	return nil
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	name, info, err := h.find(req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	info.Version, err = h.version(ctx, req, name, info)
	return info, err
}

// List gives no versions, since that would take reading every file.
func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	name, folder, err := h.find(req.URL)
	if err != nil {
		return nil, err
	}
	if !folder.Mode.IsDir() {
		return nil, schemes.ErrNotDir
	}
	entries, err := fs.ReadDir(h.fsys, name)
	if err != nil && len(entries) == 0 {
		return nil, err
	}
	listing := &schemes.Listing{Incomplete: err}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		req.Alive()
		stat, err := entry.Info()
		switch {
		case err == nil:
			listing.Entries = append(listing.Entries, describeEntry(req.URL, stat))
		case !errors.Is(err, fs.ErrNotExist):
			listing.Incomplete = err
		}
	}
	return listing, nil
}

// find returns the name in the file system that u stands for, and all but its version.
func (h *handler) find(u *uri.URL) (name string, info schemes.Info, err error) {
	name, err = nameOf(u)
	if err != nil {
		return "", info, err
	}
	stat, err := fs.Stat(h.fsys, name)
	if err != nil {
		return "", info, err
	}
	if !stat.IsDir() && strings.HasSuffix(u.Path(), "/") {
		return "", info, schemes.ErrNotDir
	}
	return name, describe(stat), nil
}

// version is empty where the client can derive one from the time.
func (h *handler) version(ctx context.Context, req *schemes.Request, name string, info schemes.Info) (string, error) {
	if !info.Mode.IsRegular() || !info.ModTime.IsZero() {
		return "", nil
	}
	return h.hashes.of(ctx, name, req.Alive)
}

func nameOf(u *uri.URL) (string, error) {
	if u.Opaque() {
		return "", fmt.Errorf("%w: the path must start with a slash, as in %s:///a.txt", fs.ErrInvalid, u.Scheme())
	}
	if u.Path() == "" || u.Path() == "/" {
		return ".", nil
	}
	segments := u.Segments()
	name := strings.TrimSuffix(strings.Join(segments, "/"), "/")
	escapesSlash := strings.Contains(strings.Join(segments, ""), "/")
	if escapesSlash || !fs.ValidPath(name) {
		return "", fmt.Errorf("no file can have that path: %w", fs.ErrNotExist)
	}
	return name, nil
}

func describe(stat fs.FileInfo) schemes.Info {
	info := schemes.Info{Size: -1, Mode: stat.Mode(), ModTime: stat.ModTime()}
	if stat.Mode().IsRegular() {
		info.Size, info.Ranges = stat.Size(), true
		info.MediaType = mime.TypeByExtension(path.Ext(stat.Name()))
	}
	return info
}

func describeEntry(folder *uri.URL, stat fs.FileInfo) schemes.Info {
	info := describe(stat)
	info.Name, info.URL = stat.Name(), folder.Join(stat.Name())
	if stat.IsDir() {
		info.URL = info.URL.Join("")
	}
	return info
}

// body is an open file that gives up when its context ends.
type body struct {
	ctx   context.Context
	file  fs.File
	alive func()
	// unchanged, if not nil, is called at the end of the file, and its error replaces io.EOF.
	unchanged func() error
}

// openBody opens a file at offset. It calls alive as it reads.
func openBody(ctx context.Context, fsys fs.FS, name string, offset int64, alive func()) (*body, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	b := &body{ctx: ctx, file: file, alive: alive}
	if err := b.skip(offset); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// skip reads its way to offset if the file cannot seek, as one in a zip cannot.
func (b *body) skip(offset int64) error {
	if offset == 0 {
		return nil
	}
	if seeker, ok := b.file.(io.Seeker); ok {
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
	_, err := io.CopyN(io.Discard, b, offset)
	return err
}

func (b *body) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	b.alive()
	n, err := b.file.Read(p)
	if err == io.EOF && b.unchanged != nil { //nolint:errorlint // only a bare EOF is a clean end
		if err := b.unchanged(); err != nil {
			return n, err
		}
	}
	return n, err
}

func (b *body) Close() error { return b.file.Close() }
