package reconcile

import (
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// file is an entry of the source on its way to the target. It has one owner at a time.
type file struct {
	url *uri.URL
	// info is the best description of the source so far, and seenAt when that was had.
	info   schemes.Info
	seenAt time.Time
	// listed is what a read of the source must agree with, or nil.
	listed *stream.Listed
	// sourcePath is below the source, and path below the target.
	sourcePath, path []string
	isLink           bool

	// old is nil if the target has no file there.
	old *schemes.Info
	// isUnlisted says that the target answers for its name, but did not list it.
	// mayBeUnlisted says that this must be asked before it is written.
	isUnlisted, mayBeUnlisted bool
	// mayBeBlocked says that a store has an entry of another kind on its path.
	mayBeBlocked bool
	// wasOvertaken says that another writer changed the target during its copy.
	wasOvertaken bool
	// isLeftOut says that it is not copied, and is looked up only so that its copy is spared.
	isLeftOut bool
	// isEqual says that old has been found to have its bytes.
	isEqual bool
	// lacksHeader, if not nil, describes old, which has those bytes but not the caller's headers.
	lacksHeader *schemes.Info
	// mustBeEqual, if not nil, is why old may not be replaced.
	mustBeEqual error

	// read is the version whose bytes were read, or zero. readAt is when that began.
	read   version.Stamp
	readAt time.Time
	// sums are the digests of the bytes that a move sent to a server.
	sums []digest.Digest
}

func (f *file) isFolder() bool { return f.info.Mode.IsDir() }

func (f *file) name() string { return strings.Join(f.path, "/") }

func (f *file) folderName() string { return strings.Join(parentOf(f.path), "/") }

// stampOf returns the version of the source that info describes.
func (f *file) stampOf(info schemes.Info) version.Stamp {
	stamp := version.Of(info)
	if info.URL != nil {
		stamp.Location = version.Location(f.url, info.URL)
	}
	return stamp
}

func parentOf(path []string) []string { return path[: len(path)-1 : len(path)-1] }

// infoOf returns a version in the form that a description has.
func infoOf(stamp version.Stamp) schemes.Info {
	return schemes.Info{Size: stamp.Size, ModTime: stamp.ModTime, Version: stamp.Tag, Digest: string(stamp.Digest)}
}
