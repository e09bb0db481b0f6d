package fetch

import (
	"context"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/transfer"
)

// Status is what became of a file.
type Status string

// The statuses. Later releases may add more.
const (
	Saved     Status = "saved"
	Resumed   Status = "resumed"   // saved, with bytes from an earlier run
	Unchanged Status = "unchanged" // the file was already up to date
	Skipped   Status = "skipped"   // by choice, as a repeat, or as a symlink that is not followed
	Failed    Status = "failed"

	Deleted Status = "deleted" // by a sync: from its target, or from its source if it moves

	// These are what [WithCheck] and [Client.Verify] find.
	Missing Status = "missing" // only the source has it
	Extra   Status = "extra"   // only the target has it
	Differs Status = "differs"
)

// Result is the outcome for one file.
type Result struct {
	// Index is the position of the file's job in its batch, counting from 0.
	Index int

	// URL is redacted.
	URL string

	// Path is the local file, if one was chosen.
	Path string

	Status Status

	// Bytes is how many bytes were transferred, which is 0 for a copy that a server
	// made by itself. Size is the file's length, or -1 if that is unknown.
	Bytes, Size int64

	// ServedBy is empty if the bytes came from URL, or none were needed. Otherwise
	// it is the redacted URL of a fallback, or [FromCache].
	ServedBy string

	// Checksum is the file's pin, from [Client.Lock].
	Checksum Checksum

	// Err is nil unless Status is Failed, or [Client.Verify] found the file to be missing or to differ.
	Err error
}

// IfExists says what a download does about an existing file. An upload takes Update as Overwrite.
type IfExists int

// The choices.
const (
	// Update keeps a file that is the source's version. It replaces one that
	// the caller named, or that was saved from the same URL and is untouched
	// since. Any other is [io/fs.ErrExist].
	Update IfExists = iota
	// Skip keeps the file.
	Skip
	// Overwrite replaces the file.
	Overwrite
	// Rename saves under a free name: a.tar.gz gives a.1.tar.gz.
	Rename
	// Fail returns [io/fs.ErrExist].
	Fail
)

var ifExistsNames = [...]string{"update", "skip", "overwrite", "rename", "fail"}

// String returns the choice's name, in lower case.
func (c IfExists) String() string {
	if c < Update || c > Fail {
		return "unknown"
	}
	return ifExistsNames[c]
}

// MarshalText returns [IfExists.String].
func (c IfExists) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText accepts a choice's name, in any case.
func (c *IfExists) UnmarshalText(text []byte) error {
	i := slices.Index(ifExistsNames[:], strings.ToLower(string(text)))
	if i < 0 {
		return fault.Invalid("choose one of %s", strings.Join(ifExistsNames[:], ", "))
	}
	*c = IfExists(i)
	return nil
}

// Download saves a URL at path. If path is empty or ends in a separator, the
// URL names the file, in that folder. A URL as the path is [io/fs.ErrInvalid]; see [Client.Copy].
//
// The file gets its name only when it is complete and verified, so whatever
// fails, an old file is intact. An interrupted download leaves a part file,
// which the same call continues if the source has provably not changed. A
// device or a pipe is written to directly, and a symlink is written through.
//
// The error is also the result's Err.
func (c *Client) Download(ctx context.Context, url, path string, opts ...Option) (Result, error) {
	h, err := c.handleAt(options.OpDownload, "download", url, append([]Option{WithRevalidation()}, opts...))
	if err == nil {
		err = c.checkLocal("the file to save", path)
	}
	if err != nil {
		return failed("download", h.Home, err)
	}
	if path = h.Options.Path(path); disk.IsStream(path) {
		return single(ctx, downloadToStream(ctx, h, path))
	}
	return single(ctx, batch.One(ctx, h, h.Home, path))
}

// downloadToStream writes the file at h's Home straight to a device or a pipe.
func downloadToStream(ctx context.Context, h remote.Handle, path string) transfer.Result {
	result := transfer.Result{URL: h.Home.Redacted(), Path: path, Status: transfer.Saved, Size: -1}
	if h.Options.DryRun {
		return result
	}
	switch r, err := open(ctx, h, h.Home); {
	case h.IsNotModified(err):
		result.Status = transfer.Unchanged
	case err != nil:
		result.Err = err
	default:
		defer r.Close()
		if result.Bytes, err = disk.WriteStream(path, r.WriteTo); err == nil {
			result.Size, result.ServedBy = result.Bytes, r.ServedBy
		}
		result.Err = fault.Before("download", h.Home, err)
	}
	return result
}
