package pin

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/download"
)

// Verify is a batch's visit that judges the local file, and asks no server. A file that
// is missing or differs has that status, and an error too.
func Verify(ctx context.Context, job download.Job, _ *download.Settings) (download.Outcome, error) {
	outcome := download.Outcome{Name: job.Name, Size: -1}
	if job.Expected.IsZero() {
		return outcome, fault.New(fault.Mark(fault.Pin, fault.ErrChecksum), "it has no checksum to verify it by")
	}
	path := job.Folder.Join(job.Name)
	info, err := os.Stat(path) // to open a pipe would wait for its writer
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		outcome.Status = download.Missing
		return outcome, fault.New(fs.ErrNotExist, "%s is missing", path)
	case err != nil:
		return outcome, fault.Local(err)
	case !filekind.IsFile(info):
		outcome.Status = download.Differs
		return outcome, fault.New(fault.ErrChecksum, "%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return outcome, fault.Local(err)
	}
	defer file.Close()
	outcome.Status, outcome.Size = download.Unchanged, info.Size()
	err = job.Matches(ctx, file, info.Size())
	if errors.Is(err, fault.ErrChecksum) && !job.Expected.HasCustomCheck() { // a judge has its reason to give
		outcome.Status = download.Differs
	}
	return outcome, err
}
