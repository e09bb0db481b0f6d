package tree

import (
	"context"
	"fmt"
	"hash/fnv"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/checksum"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// loopProbe is how many more times a suspected loop is followed, to be sure of it.
const loopProbe = 6

// folder is an entry that is being listed. Its other fields are ready once
// listed is closed.
type folder struct {
	Entry
	listed chan struct{}

	entries     []schemes.Info
	fingerprint uint64
	sums        *checksum.File
	sumsName    string
	sumsErr     error
}

func (w *Walker) read(ctx context.Context, f *folder) {
	defer close(f.listed)
	if len(f.Path) >= MaxDepth {
		f.Err = fault.New(schemes.ErrTooLarge, "the tree is over the limit of %d levels", MaxDepth)
		return
	}
	listing, found, err := w.Remote.List(ctx, f.URL)
	if err != nil {
		f.Err = err
		return
	}
	f.Mode, f.fingerprint = fs.ModeDir, fingerprint(listing)
	if f.parent != nil && (f.ledAway(found) || w.isLoop(ctx, f)) {
		f.Mode, f.Again = fs.ModeSymlink|fs.ModeIrregular, true
		return
	}
	f.entries, f.Err = listing.Entries, listing.Incomplete
	w.findFolders(ctx, f.entries)
	if i := slices.IndexFunc(f.entries, func(e schemes.Info) bool { return e.Name == w.SumsName }); i >= 0 && w.SumsName != "" {
		f.sumsName = w.SumsName
		f.sums, f.sumsErr = w.Remote.Sums(ctx, f.entries[i].URL)
	}
}

// fingerprint also sorts the listing.
func fingerprint(listing *schemes.Listing) uint64 {
	slices.SortFunc(listing.Entries, func(a, b schemes.Info) int { return strings.Compare(a.Name, b.Name) })
	hash := fnv.New64a()
	for _, e := range listing.Entries {
		fmt.Fprintln(hash, e.Name, e.Size)
	}
	return hash.Sum64()
}

// ledAway reports a redirect to another folder, which may be above the start.
// One to the same path on a mirror is fine.
func (f *folder) ledAway(found *uri.URL) bool {
	return !strings.HasSuffix(path.Clean(uri.Unescape(found.Path())), path.Clean(uri.Unescape(f.URL.Path())))
}

// isLoop finds a link to an enclosing folder on a server that does not mark
// links, as web servers do not. Folders can look alike by chance, so the path
// between the two must also lead on to the same listing again and again.
func (w *Walker) isLoop(ctx context.Context, f *folder) bool {
	for above := f.parent; above != nil; above = above.parent {
		if above.fingerprint == f.fingerprint {
			further := f.URL.Join(slices.Repeat(f.Path[len(above.Path):], loopProbe)...).Join("")
			if listing, _, err := w.Remote.List(ctx, further); err == nil && fingerprint(listing) == f.fingerprint {
				return true
			}
		}
	}
	return false
}

// findFolders asks about each link on an index page that could be a folder
// without its slash.
func (w *Walker) findFolders(ctx context.Context, entries []schemes.Info) {
	var asking errgroup.Group
	asking.SetLimit(w.Parallel)
	for i := range entries {
		if e := &entries[i]; MayBeFolder(*e) && (w.Thorough || strings.Trim(path.Ext(e.Name), ".0123456789") == "") {
			asking.Go(func() error {
				if info, err := w.Remote.Stat(ctx, e.URL); err == nil && (info.Mode.IsDir() || dispatch.LedToFolder(e.URL, info)) {
					e.Mode, e.URL = fs.ModeDir, e.URL.Join("")
				}
				return nil // fetching it will meet any error again
			})
		}
	}
	_ = asking.Wait()
}

// MayBeFolder reports that a listing said too little to rule a folder out.
func MayBeFolder(info schemes.Info) bool {
	return info.Approximate && info.Mode.IsRegular() && info.Size < 0 && info.ModTime.IsZero()
}
