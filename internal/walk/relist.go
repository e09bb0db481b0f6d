package walk

import (
	"cmp"
	"context"
	"io/fs"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// maxRelisted is how many folders' listings a Relister keeps.
	maxRelisted = 16
	// maxMismatches is how often a folder is listed again and still disagrees with a file, before its
	// last listing is taken as final. Without a limit, a folder whose files are generated on request would be listed once for each.
	maxMismatches = 3
)

// Relister lists a folder again when a file's response contradicts the earlier listing.
// The files of one folder share the new listing. It is safe for concurrent use.
type Relister struct {
	Remote Remote

	// mu guards folders.
	mu      sync.Mutex
	folders map[string]*relisted
}

type relisted struct {
	// lock guards the rest, and is held while the folder is listed.
	lock       *semaphore.Weighted
	entries    map[string]schemes.Info
	mismatches int
}

// Listed returns the listed facts that a read of the file e must agree with. It returns
// nil if e came from no listing, or is local, where no cache can make the two differ.
func (r *Relister) Listed(e Entry) *stream.Listed {
	if isListedRemoteFile := e.parent != nil && e.Mode.IsRegular() && e.URL.Scheme() != "file"; !isListedRemoteFile {
		return nil
	}
	folder, name := e.parent.URL, e.Name
	return &stream.Listed{Info: e.Info, Relist: func(ctx context.Context, found schemes.Info) (schemes.Info, error) {
		return r.find(ctx, folder, name, found)
	}}
}

// find returns the entry of that name in folder. It lists the folder again, unless its last listing agrees with found.
func (r *Relister) find(ctx context.Context, folder *uri.URL, name string, found schemes.Info) (schemes.Info, error) {
	last := r.lastListing(folder)
	if err := last.lock.Acquire(ctx, 1); err != nil {
		return schemes.Info{}, err
	}
	defer last.lock.Release(1)
	entry, isListed := last.entries[name]
	isCurrentEnough := isListed && (version.MatchesListing(entry, found) || last.mismatches >= maxMismatches)
	if isCurrentEnough {
		return entry, nil
	}
	entries := map[string]schemes.Info{}
	err := EachEntry(ctx, r.Remote, folder, func(e schemes.Info) {
		if !e.Mode.IsDir() {
			entries[e.Name] = e
		}
	})
	last.entries = entries
	entry, isListed = entries[name]
	switch {
	case !isListed && err != nil:
		return entry, err
	case !isListed:
		return entry, fault.New(fs.ErrNotExist, "its folder no longer lists it")
	case !version.MatchesListing(entry, found):
		last.mismatches++
	}
	return entry, nil
}

func (r *Relister) lastListing(folder *uri.URL) *relisted {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := folder.String()
	if r.folders[key] == nil {
		if r.folders == nil || len(r.folders) == maxRelisted {
			r.folders = map[string]*relisted{}
		}
		r.folders[key] = &relisted{lock: semaphore.NewWeighted(1)}
	}
	return r.folders[key]
}

// EachEntry lists one folder, on all its pages. It fails if visit may have missed an entry.
func EachEntry(ctx context.Context, remote Remote, folder *uri.URL, visit func(schemes.Info)) error {
	first, err := remote.List(ctx, folder, false)
	if err != nil {
		return err
	}
	var incomplete error
	for page, err := range first.all(ctx) {
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			visit(entry)
		}
		incomplete = cmp.Or(page.Incomplete, incomplete)
	}
	return incomplete
}
