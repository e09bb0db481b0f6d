package transfer

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/sharedfile"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Disk is what the local folders of one run share. The zero value works, and is safe for concurrent use.
type Disk struct {
	folders disk.Folders
	numbers numbers
}

// Close releases the folders that the run has held open.
func (d *Disk) Close() { d.folders.Close() }

// Folder returns the local folder at dir, whose URL is u. No name or symlink below it leads outside, unless [Naming] allows that.
func (d *Disk) Folder(h remote.Handle, dir string, u *uri.URL) *Folder {
	f := &Folder{Remote: h, URL: u, Dir: dir}
	f.storage = local{f, d}
	return f
}

// local is the storage of a folder on this machine. It uses no handler, since no limit or policy applies to it.
type local struct {
	*Folder
	disk *Disk
}

func (l local) Release() { l.disk.Close() }

func (local) IsLocal() bool { return true }

func (l local) at(u *uri.URL, dir string) *Folder { return l.disk.Folder(l.Remote, dir, u) }

func (l local) Lister() walk.Remote { return localLister{l.Remote} }

func (l local) Stat(_ context.Context, path []string) (schemes.Info, error) {
	name := l.LocalPath(path)
	stat, version, err := disk.Lstat(name)
	if err != nil {
		return schemes.Info{}, err
	}
	info := describe(l.urlOf(path, stat.IsDir()), stat, version)
	if stat.IsDir() {
		info.Mode = inherit.FolderMode(name, info.Mode)
	}
	return info, nil
}

func (l local) HasFolder(_ context.Context, path []string) bool {
	info, err := os.Stat(l.LocalPath(path))
	return err == nil && info.IsDir()
}

func (local) Open(_ context.Context, u *uri.URL, _ *stream.Listed) (io.ReadCloser, schemes.Info, error) {
	path, err := disk.Path(u)
	if err != nil {
		return nil, schemes.Info{}, err
	}
	file, err := sharedfile.Open(path)
	if err != nil {
		return nil, schemes.Info{}, err
	}
	stat, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, schemes.Info{}, err
	}
	return file, describe(u, stat, disk.Version(file, stat)), nil
}

func (l local) WriteText(ctx context.Context, path []string, text string) error {
	if err := l.MakeFolder(ctx, path[:len(path)-1], filemode.Folder); err != nil {
		return err
	}
	return fault.Local(os.WriteFile(l.LocalPath(path), []byte(text), 0o666))
}

func (l local) MakeFolder(_ context.Context, path []string, mode fs.FileMode) error {
	folder, release := l.disk.folders.Get(l.Dir)
	defer release()
	return folder.MkdirWithMode(filepath.Join(".", filepath.Join(path...)), mode)
}

func (l local) Remove(_ context.Context, path []string, isFolder bool) error {
	folder, release := l.disk.folders.Get(l.Dir)
	defer release()
	return fault.Before("remove", l.urlOf(path, isFolder), folder.Remove(filepath.Join(path...), isFolder))
}

func (l local) Rename(ctx context.Context, from, to []string) error {
	if err := l.MakeFolder(ctx, to[:len(to)-1], filemode.Folder); err != nil {
		return err
	}
	folder, release := l.disk.folders.Get(l.Dir)
	defer release()
	name := filepath.Join(to...)
	return folder.Fail("write", name, disk.RenameNew(folder.Root(), filepath.Join(from...), name))
}

func (l local) Flush(_ context.Context, path []string) error {
	return fault.Local(disk.Flush(l.LocalPath(path)))
}

// receive downloads the item from the first of its sources that works.
func (l local) receive(ctx context.Context, item *Item) Result {
	folder, release := l.disk.folders.Get(l.Dir)
	defer release()
	file, path := item.Source, item.WritePath()
	s := &save{item: item, result: Result{Index: file.Index, URL: file.URL.Redacted()}}
	err := download.TrySources(ctx, "download", file, func(source *download.Source) error {
		return s.from(ctx, source, newTarget(folder, filepath.Join(path...), &l.disk.numbers))
	})
	s.result.Path, s.result.Err = folder.Join(s.target.name), err
	if err == nil && item.Planned != nil {
		s.result.Stored, _ = l.LookUp(ctx, path) // without it, the next run compares the bytes
	}
	return s.result
}

// describe returns what a handler would say of the local file at u. Only an ordinary file has a size and a version.
func describe(u *uri.URL, stat fs.FileInfo, version string) schemes.Info {
	info := schemes.Info{URL: u, Name: stat.Name(), Size: -1, Mode: filekind.Mode(stat), ModTime: stat.ModTime()}
	if filekind.IsFile(stat) {
		info.Size, info.Version = stat.Size(), version
	}
	return info
}
