package pin

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/sharedfile"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// noURL starts the URL that stands in for that of a job which has only a name. Checksum files are searched by URL too.
const noURL = "file://nowhere/"

// Verify checks the local file that each job would save against its checksums, and asks no server.
func Verify(ctx context.Context, h remote.Handle, jobs iter.Seq[batch.Job]) iter.Seq[transfer.Result] {
	root, _ := uri.Parse(noURL)
	withURLs := func(yield func(batch.Job) bool) {
		isEmpty := true
		for job := range jobs {
			isEmpty = false
			if hasOnlyName := job.Name != "" && job.URL == ""; hasOnlyName {
				job.URL = root.Join(strings.Split(filepath.ToSlash(job.Name), "/")...).String()
			}
			if job.Own != nil {
				job.Own = new(hidingNoURL(*job.Own))
			}
			if !yield(job) {
				return
			}
		}
		if isEmpty {
			yield(batch.Job{Err: fault.New(fault.ErrChecksum, "nothing was verified, since no file is listed")})
		}
	}
	action := actionOf("verify", verifyFile)
	action.Size = localSize
	return runAll(ctx, hidingNoURL(h), action, withURLs)
}

// hidingNoURL returns a handle whose progress reports have no URL for a job that has only a name, as its result has none.
func hidingNoURL(h remote.Handle) remote.Handle {
	report := h.Options.Progress
	if report == nil {
		return h
	}
	return h.Changed(func(o *options.Options) {
		o.Progress = func(p options.Progress) {
			if strings.HasPrefix(p.URL, noURL) {
				p.URL = ""
			}
			report(p)
		}
	})
}

// localSize returns how many bytes there are to hash at path, which is none unless a file is there.
func localSize(path string) int64 {
	if info, err := os.Stat(path); err == nil && filekind.IsFile(info) {
		return info.Size()
	}
	return 0
}

// verifyFile checks one file. One that is missing or differs has that status, and an error too.
func verifyFile(ctx context.Context, item *transfer.Item, result *transfer.Result) error {
	source, path := item.Source, result.Path
	if source.Expected.IsZero() {
		return fault.New(fault.Mark(fault.Pin, fault.ErrChecksum), "it has no checksum to verify it by")
	}
	info, err := os.Stat(path) // to open a pipe would wait for its writer
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		result.Status = transfer.Missing
		return fault.New(fs.ErrNotExist, "%s is missing", path)
	case err != nil:
		return fault.Local(err)
	case !filekind.IsFile(info):
		result.Status = transfer.Differs
		return fault.New(fault.ErrChecksum, "%s is not a regular file", path)
	}
	file, err := sharedfile.Open(path)
	if err != nil {
		return fault.Local(err)
	}
	defer file.Close()
	result.Status, result.Size = transfer.Unchanged, info.Size()
	if err = source.CheckSize(info.Size()); err == nil {
		err = download.VerifyWithProgress(ctx, source, path, file, info.Size())
	}
	if errors.Is(err, fault.ErrChecksum) && !source.Expected.HasCustomCheck() { // a custom check gives its own reason
		result.Status = transfer.Differs
	}
	return err
}
