package fetch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// Status is how a download ended.
type Status string

// The statuses. Later releases may add more.
const (
	Saved     Status = "saved"
	Resumed   Status = "resumed"   // saved, with bytes from an earlier run
	Unchanged Status = "unchanged" // the file was already up to date
	Skipped   Status = "skipped"   // by choice, as a repeat, or as a link that is not followed
	Failed    Status = "failed"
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

	// Bytes is how many bytes were transferred. Size is the file's length, or
	// -1 if that is unknown.
	Bytes, Size int64

	// Err is nil unless Status is Failed.
	Err error
}

// IfExists says what a download does about an existing file.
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
// URL names the file, in that folder.
//
// The file gets its name only when it is complete and verified, so whatever
// fails, an old file is intact. An interrupted download leaves a part file,
// which the same call continues if the source has provably not changed. A
// device or a pipe is written to directly, and a link is written through.
//
// The error is also the result's Err.
func (c *Client) Download(ctx context.Context, url, path string, options ...Option) (Result, error) {
	call, err := c.newCall("download", url, options)
	if err != nil {
		return Result{Status: Failed, Size: -1, Err: err}, err
	}
	var result Result
	path = call.saving().Path(path)
	if isStream(path) {
		result = call.pour(ctx, path)
	} else {
		result = call.saveAs(ctx, path)
	}
	return result, result.Err
}

func (c call) saveAs(ctx context.Context, path string) Result {
	s := newSaver(c.client, c.settings)
	defer s.close()
	dir, name := filepath.Split(path)
	if name == "." || name == ".." {
		dir, name = path, ""
	}
	it := s.itemFor(c, c.home, dir, name)
	err := c.checkForOne(c.home)
	if c.shards > 1 {
		err = fault.Invalid("a shard is a part of a batch, and this call takes one file")
	}
	if err != nil {
		return it.result().failed(refusal("download", c.home, err))
	}
	return s.save(ctx, it)
}

// isStream reports a path that a rename must not replace. /dev/stdout can lead
// to a regular file, which the shell may be appending to.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() ||
		strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/"))
}

func (c call) pour(ctx context.Context, path string) Result {
	result := Result{URL: c.home.Redacted(), Path: path, Status: Saved, Size: -1}
	if c.dryRun {
		return result
	}
	r, err := c.open(ctx, c.home)
	if err != nil {
		return result.failed(err)
	}
	defer r.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return result.failed(refusal("download", c.home, fault.Local(err)))
	}
	defer out.Close()
	if result.Bytes, err = r.WriteTo(out); err != nil {
		return result.failed(err)
	}
	result.Size = result.Bytes
	return result
}

func (r Result) failed(err error) Result {
	r.Status, r.Err = Failed, err
	return r
}
