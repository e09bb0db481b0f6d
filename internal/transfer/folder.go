package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Folder is a folder on this machine or on a server, as the target of a copy or a side of a sync.
// A path is the names below it. It is safe for concurrent use.
type Folder struct {
	// Remote has the options, and the login for the folder's server.
	Remote remote.Handle
	// URL is nil for a local folder that is only written to.
	URL *uri.URL
	// Dir is a local folder's path, as the caller spelled it.
	Dir string
	storage
}

// storage is what a local folder and a server's each do in their own way.
type storage interface {
	// IsLocal reports a folder that is reached directly, and not through a handler.
	IsLocal() bool
	// Lister returns what a walk of the folder lists with.
	Lister() walk.Remote
	// Stat describes what is at path. It follows no local symlink.
	Stat(ctx context.Context, path []string) (schemes.Info, error)
	// HasFolder reports a folder at path. It is false too if the server will not say.
	HasFolder(ctx context.Context, path []string) bool
	// Open reads the file at u, which must agree with listed unless that is nil.
	Open(ctx context.Context, u *uri.URL, listed *stream.Listed) (io.ReadCloser, schemes.Info, error)
	// WriteText stores a short text at path, and makes the folders above it.
	WriteText(ctx context.Context, path []string, text string) error
	// MakeFolder makes the folder at path, and any above it. It leaves the mode of an existing one as it is.
	MakeFolder(ctx context.Context, path []string, mode fs.FileMode) error
	// Remove removes one name, and never what a folder holds or a symlink leads to.
	Remove(ctx context.Context, path []string, isFolder bool) error
	// Rename gives a file a name that is free, and makes the folders above that.
	Rename(ctx context.Context, from, to []string) error
	// Flush makes the file at path outlast a power cut.
	Flush(ctx context.Context, path []string) error

	// Release closes a local folder that no task is using, since Windows removes none that is open.
	Release()

	receive(ctx context.Context, item *Item) Result
	// at returns another folder of the same kind. dir is only for a local one.
	at(u *uri.URL, dir string) *Folder
}

// IsStore reports an object store, in which any name may occur, and whose times are those of the uploads.
func (f *Folder) IsStore() bool { return f.Remote.Dispatcher.HasKeys(f.URL) }

// Can reports that the handler of the folder's scheme implements A, such as [schemes.Remover].
func Can[A any](f *Folder) bool {
	_, able := f.Remote.Dispatcher.Handlers[f.URL.Scheme()].(A)
	return able
}

// FolderURL returns the URL of the folder at path, with a slash at its end.
func (f *Folder) FolderURL(path []string) *uri.URL {
	return f.URL.Join(append(slices.Clip(path), "")...)
}

// Sub returns the subfolder of that name.
func (f *Folder) Sub(name string) *Folder {
	return f.at(f.FolderURL([]string{name}), f.LocalPath([]string{name}))
}

// Parent returns the folder above, and f's name in it. The folder is nil for a root, a login's home and a path that ends in "." or "..".
func (f *Folder) Parent() (parent *Folder, name string) {
	names := f.URL.Segments()
	if len(names) < 2 { // the last is empty
		return nil, ""
	}
	name = names[len(names)-2]
	dir, base := filepath.Split(filepath.FromSlash(strings.TrimRight(filepath.ToSlash(f.Dir), "/")))
	isHome := len(names) == 2 && name == "~" && !f.URL.Literal()
	if isNamed := !f.IsLocal() || base == name; !isNamed || isHome || name == "" {
		return nil, ""
	}
	text := strings.TrimSuffix(f.URL.WithoutQuery().String(), "/")
	if text = text[:strings.LastIndexByte(text, '/')+1]; f.URL.HasQuery() {
		text += "?" + f.URL.Query()
	}
	u, err := f.Remote.Parse(text)
	if err != nil {
		return nil, ""
	}
	return f.at(u, cmp.Or(dir, ".")), name
}

// urlOf returns the URL of the file or the folder at path.
func (f *Folder) urlOf(path []string, isFolder bool) *uri.URL {
	if isFolder {
		return f.FolderURL(path)
	}
	return f.URL.Join(path...)
}

// LocalPath returns the path on this machine of what a local folder has at path.
func (f *Folder) LocalPath(path []string) string {
	return filepath.Join(append(append(make([]string, 0, 16), f.Dir), path...)...) // the capacity keeps most on the stack
}

// Result returns a result that is about what is at path.
func (f *Folder) Result(path []string, isFolder bool, status Status) Result {
	return f.ResultFor(f.urlOf(path, isFolder), path, isFolder, status)
}

// ResultFor is [Folder.Result] with u as its URL.
func (f *Folder) ResultFor(u *uri.URL, path []string, isFolder bool, status Status) Result {
	result := Result{URL: u.Redacted(), Status: status, Size: -1}
	if f.IsLocal() {
		if result.Path = f.LocalPath(path); isFolder {
			result.Path += string(filepath.Separator)
		}
	}
	return result
}

// LookUp describes what is at path, under whatever spelling, or returns nil if there is nothing.
func (f *Folder) LookUp(ctx context.Context, path []string) (*schemes.Info, error) {
	return f.OrMissing(f.Stat(ctx, path))
}

// OrMissing takes what Stat returned, and returns nil and no error if that says that there is no such file.
func (f *Folder) OrMissing(info schemes.Info, err error) (*schemes.Info, error) {
	// A store denies a missing key to those who may list only some of its keys.
	isDenied := errors.Is(err, fs.ErrPermission) && !errors.Is(err, schemes.ErrLogin)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), isDenied && f.IsStore():
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &info, nil
}

// MayBeCached reports a description that an HTTP cache in front of the server could have given.
func (f *Folder) MayBeCached(info schemes.Info) bool { return info.Header != nil && !f.IsStore() }

// Content returns the file at u for a comparison. A read of it must agree with listed, unless that is nil.
func (f *Folder) Content(ctx context.Context, u *uri.URL, info schemes.Info, listed *stream.Listed) Content {
	return Content{Info: info, IsLocal: f.IsLocal(), Open: func() (io.ReadCloser, int64, error) {
		body, opened, err := f.Open(ctx, u, listed)
		return body, opened.Size, err
	}}
}

// Exactly makes a read fail unless it is of the listed version. Any other is a cache's or a later
// one, and neither shows what the listed one holds. If listed is nil, any version will do.
func Exactly(listed *schemes.Info) *stream.Listed {
	if listed == nil {
		return nil
	}
	return &stream.Listed{Info: *listed, Relist: func(context.Context, schemes.Info) (schemes.Info, error) { return *listed, nil }}
}
