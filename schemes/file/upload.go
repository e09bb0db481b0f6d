package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/schemes"
)

// Upload writes a temporary file beside the target, and renames it.
func (handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	path, err := Path(req.URL)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	old, _ := os.Stat(path)
	if old != nil && old.IsDir() {
		return schemes.ErrIsDir
	}
	if old != nil && !old.Mode().IsRegular() {
		return fault.New(fault.ErrBlocked, "%s is not a regular file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fault.Local(err)
	}
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".fetch-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.Local(err)
	}
	if old != nil {
		_ = temp.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = io.Copy(temp, req.Body)
	if err = cmp.Or(err, temp.Sync(), temp.Close(), ctx.Err()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return fault.Local(err)
}
