// Package transfer copies, moves and compares single files, for every command.
//
// [Copy] writes one [Item] to a [Folder], which is local or on a server. [Compare] says whether the target
// has the file already, and [Decide] what to do about an existing target; neither does any I/O.
//
// It may assume that no other item of the same run wants the same name. Other processes may.
package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Status is what became of a file. The values are the public ones.
type Status string

// The statuses of a copy.
const (
	Saved     Status = "saved"
	Resumed   Status = "resumed"
	Unchanged Status = "unchanged"
	Skipped   Status = "skipped"
)

// The statuses of a removal or a check.
const (
	Deleted Status = "deleted"
	Missing Status = "missing"
	Differs Status = "differs"
	Extra   Status = "extra"
)

// Item is one file to copy.
type Item struct {
	// Source is nil if Reader gives the bytes, which only a server's folder takes.
	Source *remote.File
	Reader io.Reader
	// ReaderIsThrottled says that reading Reader obeys the client's rate limit already.
	ReaderIsThrottled bool
	// MayAbort says that Reader is as likely to be given up as to end, so no server may show its bytes before that.
	MayAbort bool

	Target *Folder
	// Path has the names below Target. It is empty if Target's URL is that of the file itself.
	Path []string
	// Portable, which only a batch sets, turns the file's local path into the one that a lock file has on every system.
	Portable func(path string) string

	// Buffers, if not nil, is shared by the uploads of one run.
	Buffers *Buffers

	// Planned is nil unless the planner has listed the target and compared the file itself.
	Planned *Planned
	// The rest apply to a local target.
	Naming
}

// Planned is what a planner that has listed the target found there.
type Planned struct {
	// Old is the file that differs and is to be replaced, or nil if there was none.
	Old *schemes.Info
	// LacksHeader, if not nil, describes an object that has the source's bytes, and lacks only the caller's headers.
	LacksHeader *schemes.Info
	// TemporaryPath, if not nil, is written instead of the item's Path.
	TemporaryPath []string
	// HasNoParts says that the target held no part file when it was listed.
	HasNoParts bool
	// ModTime returns the time for the copy, given the source as it was opened.
	ModTime func(source schemes.Info) time.Time
}

// Naming says who chose the name of a local target, and so what may be replaced there.
type Naming struct {
	// Named says that the user chose the target, and so expects it to be replaced.
	Named bool
	// Mirrored says that the file is part of a mirror, which replaces an older file unless that is an edited download.
	Mirrored bool
	// Trusted says that no server had a say in the name, so a symlink there may lead out of the folder.
	Trusted bool
	// FromResponse, if not nil, returns the name and the checksums that follow from the source's response.
	FromResponse func(schemes.Info) (name string, expected checksum.Expected, err error)
	// ClaimSymlinked, if not nil, fails if another item wants the file that a symlink at the name leads to.
	ClaimSymlinked func(path string) error
}

// WritePath returns the path that is written.
func (it *Item) WritePath() []string {
	if it.Planned != nil && it.Planned.TemporaryPath != nil {
		return it.Planned.TemporaryPath
	}
	return it.Path
}

// Result is what became of one file. The public Result documents the fields that it shares.
type Result struct {
	Index       int
	URL, Path   string
	Status      Status
	Bytes, Size int64
	ServedBy    string
	Sum         checksum.Sum
	Err         error

	// Version is that of the source's bytes that were read.
	Version version.Stamp
	// Stored describes the new copy of a [Planned] item, or one that the server has made. It is nil if the target gives no description.
	Stored *schemes.Info
	// Sent has the digests of the bytes that a move sent to a server. It is nil if the server made the copy.
	Sent []digest.Digest
	// Protected says that a file has the name, and that the item had no right to replace it.
	Protected bool
	// Retry, if not nil, is the line of a list that would try a failed file again.
	Retry *urllist.Retry
}

// Failure returns the result of op failing on u, which is nil if the failure is about no one URL.
func Failure(op string, u *uri.URL, err error) Result {
	result := Result{Size: -1, Err: fault.Before(op, u, err)}
	if u != nil {
		result.URL = u.Redacted()
	}
	return result
}

// Copy writes the item's source to its target. The file gets its name only when it is complete
// and verified, and an existing one is dealt with as [Decide] says.
func Copy(ctx context.Context, item *Item) Result { return item.Target.receive(ctx, item) }

// ResolveSymlink describes the regular file that a listed symlink leads to. It returns
// nil for a symlink to anything else or to nothing, and for a special file such as a device.
func ResolveSymlink(ctx context.Context, source remote.Handle, u *uri.URL, listed fs.FileMode) (*schemes.Info, error) {
	if listed.Type() == fs.ModeSymlink {
		info, err := source.Stat(ctx, u)
		isDangling := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP)
		switch {
		case err == nil && info.Mode.IsRegular():
			return &info, nil
		case err != nil && !isDangling:
			return nil, err
		}
	}
	source.Warn(ctx, "skipped what is not a file, or a link to one", u)
	return nil, nil
}
