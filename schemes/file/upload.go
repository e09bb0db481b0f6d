package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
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
	folder, _ := filepath.Split(path)
	if err := makeFolder(folder); err != nil {
		return err
	}
	temp, err := os.OpenFile(folder+".fetch-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, inherit.CreationMode(old))
	if err != nil {
		return fault.Local(err)
	}
	_, err = io.Copy(temp, req.Body)
	if err == nil && old != nil {
		inherit.From(old, temp)
	}
	err = cmp.Or(err, temp.Sync(), temp.Close(), ctx.Err())
	if err == nil {
		_ = os.Chtimes(temp.Name(), time.Time{}, req.ModTime) // which leaves a zero time alone
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return fault.Local(err)
}
