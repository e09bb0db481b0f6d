package transfer

import (
	"context"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// server is the storage of a folder that is reached through its scheme's handler.
type server struct{ *Folder }

// OnServer returns the folder at u. For an [Item] with no path, u may be a file's URL.
func OnServer(h remote.Handle, u *uri.URL) *Folder {
	f := &Folder{Remote: h, URL: u}
	f.storage = server{f}
	return f
}

func (server) Release() {}

func (server) IsLocal() bool { return false }

func (s server) at(u *uri.URL, _ string) *Folder { return OnServer(s.Remote, u) }

func (s server) Lister() walk.Remote { return s.Remote }

func (s server) Stat(ctx context.Context, path []string) (schemes.Info, error) {
	file := s.Remote.Transfer(s.URL.Join(path...))
	info, err := file.StatKey(ctx)
	if err == nil && dispatch.LedToFolder(file.URL, info) {
		info.Mode = fs.ModeDir
	}
	return info, file.Failure("stat", err)
}

func (s server) HasFolder(ctx context.Context, path []string) bool {
	_, err := s.Remote.List(ctx, s.FolderURL(path), false)
	return err == nil
}

func (s server) Open(ctx context.Context, u *uri.URL, listed *stream.Listed) (io.ReadCloser, schemes.Info, error) {
	return openPlain(ctx, s.Remote.Source(u, stream.Use{Paced: true, Listed: listed}))
}

// openPlain reads a whole file, with no checksum of the caller's and no cache.
func openPlain(ctx context.Context, source *stream.Source) (io.ReadCloser, schemes.Info, error) {
	r, err := resource.Open(ctx, source, resource.Options{Segments: 1, Verifier: checksum.Expected{}})
	if err != nil {
		return nil, schemes.Info{}, err
	}
	return r, r.Info, nil
}

func (s server) WriteText(ctx context.Context, path []string, text string) error {
	target := s.Remote.Transfer(s.URL.Join(path...))
	_, err := (&sender{target: target}).send(ctx, readerPayload(strings.NewReader(text), checksum.Expected{}))
	return target.Failure("upload", err)
}

func (s server) MakeFolder(ctx context.Context, path []string, mode fs.FileMode) error {
	if !filemode.IsPrivate(mode) { // the server's default will do, and setting another costs a request
		mode = 0
	}
	folder := s.Remote.Transfer(s.FolderURL(path))
	return folder.Failure("mkdir", folder.MakeFolder(ctx, mode))
}

func (s server) Remove(ctx context.Context, path []string, isFolder bool) error {
	file := s.Remote.Transfer(s.urlOf(path, isFolder))
	return file.Failure("remove", file.Remove(ctx, false))
}

func (s server) Rename(ctx context.Context, from, to []string) error {
	file, target := s.Remote.Transfer(s.URL.Join(from...)), s.URL.Join(to...)
	return file.Failure("rename", file.Rename(ctx, target, false, s.FreshJournal(ctx, target)))
}

func (s server) Flush(ctx context.Context, path []string) error {
	file := s.Remote.Transfer(s.URL.Join(path...))
	return file.Failure("flush", file.Flush(ctx))
}

func (server) receive(ctx context.Context, item *Item) Result { return newUpload(item).run(ctx) }
