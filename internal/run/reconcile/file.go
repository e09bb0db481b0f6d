package reconcile

import (
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// file is an entry of the source on its way to the target. Only one goroutine uses it at a time.
type file struct {
	url *uri.URL
	// info is the best description of the source so far, and seenAt when that was had.
	info   schemes.Info
	seenAt time.Time
	// listed is what a read of the source must agree with, or nil.
	listed *stream.Listed
	// sourcePath is below the source, and path below the target.
	sourcePath, path []string
	isSymlink        bool

	// old is nil if the target has no file there.
	old *schemes.Info
	// isUnlisted says that the target answers for its name, but did not list it.
	// mayBeUnlisted says that this must be asked before it is written.
	isUnlisted, mayBeUnlisted bool
	// mayBeBlocked says that a store has an entry of another kind on its path, and hasFoldersName that it is a folder of this very name.
	mayBeBlocked, hasFoldersName bool
	// lostRace says that another writer changed the target during its copy.
	lostRace bool
	// mustCopy says that a move has failed to rename it.
	mustCopy bool
	// number is that of the numbered name in path, or 0, and wantedName the name without it.
	number     int
	wantedName string
	// isLeftOut says that it is not copied, and is looked up only so that its copy is protected.
	isLeftOut bool
	// comparison says whether old has its bytes, once it has been examined.
	comparison transfer.Comparison
	// isProvedByOrigin says that only the origin attribute of old has shown that, and not the state file.
	isProvedByOrigin bool
	// lacksHeader, if not nil, describes old, which has those bytes but not the caller's headers.
	lacksHeader *schemes.Info
	// whyNotReplace, if not nil, is why old may not be replaced.
	whyNotReplace error

	// read is the version whose bytes were read, or zero. readAt is when that began.
	read   version.Stamp
	readAt time.Time
	// sent has the digests of the bytes that a move sent to a server.
	sent []digest.Digest

	// counted is zero for a folder, and for a file that is left out.
	counted run.CountedFile
}

func (f *file) isFolder() bool { return f.info.Mode.IsDir() }

func (f *file) name() string { return strings.Join(f.path, "/") }

func (f *file) folderName() string { return strings.Join(parentOf(f.path), "/") }

func (f *file) isEqual() bool { return f.comparison == transfer.Same }

// version returns the source's, as it is described so far.
func (f *file) version() version.Stamp { return transfer.StampOf(f.url, f.info) }

func parentOf(path []string) []string { return path[: len(path)-1 : len(path)-1] }
