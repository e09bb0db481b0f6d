package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/schemes"
)

// Upload writes a temporary file beside the target, and renames it.
func (handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	path, err := Path(req.URL)
	if err != nil {
		return err
	}
	path, old, err := findTarget(path)
	if err != nil {
		return err
	}
	if req.IfAbsent && old != nil {
		return fault.ErrTaken
	}
	folder, _ := filepath.Split(path)
	if err := makeFolder(folder); err != nil {
		return err
	}
	mode := cmp.Or(req.Source.Mode.Perm(), filemode.File)
	temp, err := os.OpenFile(folder+tempname.Hidden(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, inherit.CreationMode(old, mode))
	if err != nil {
		return fault.Local(err)
	}
	_, err = io.Copy(temp, req.Body)
	if err == nil && old != nil {
		_ = temp.Chmod(inherit.From(old, path, temp)) // some file systems have no modes
	} else if err == nil {
		inherit.Restrict(temp, mode)
	}
	err = cmp.Or(err, temp.Sync(), temp.Close(), ctx.Err())
	if err == nil {
		_ = os.Chtimes(temp.Name(), time.Time{}, req.ModTime) // which leaves a zero time alone
		err = putInPlace(temp.Name(), path, req)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	if errors.Is(err, fault.ErrTaken) || errors.Is(err, schemes.ErrChanged) {
		return err
	}
	return fault.Local(err)
}

// putInPlace renames the temporary file, if the request's condition holds.
func putInPlace(temp, path string, req *schemes.UploadRequest) error {
	if !req.IfAbsent {
		if err := checkUnchanged(path, &req.Request); err != nil {
			return err
		}
		return os.Rename(temp, path)
	}
	err := disk.RenamePathNew(temp, path)
	if errors.Is(err, fs.ErrExist) {
		return fault.ErrTaken
	}
	return err
}
