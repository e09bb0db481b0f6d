package walk

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// folder is an entry that is being listed. Its other fields may be read once listed is closed.
type folder struct {
	Entry
	// listed is nil until the folder is started. held is its share of [readAhead.held].
	listed chan struct{}
	held   int

	// firstPage is set in place of entries for a listing that is yielded page by page.
	firstPage   *Page
	entries     []schemes.Info
	below       []*folder
	fingerprint uint64
	// finitePath is a path through this folder that looked like a loop, but was followed to its end.
	finitePath []string
	// recurs says that the folder counts towards maxRecurrences.
	recurs bool
	sums   *folderSums
}

var errTooDeep = fault.New(schemes.ErrTooLarge, "the tree is over the limit of %d levels", MaxDepth)

// read lists f, and fills in its fields.
func (w *Walker) read(ctx context.Context, f *folder) {
	if len(f.Path) >= MaxDepth {
		f.Err = errTooDeep
		return
	}
	page, err := w.Remote.List(ctx, f.URL, w.wantsAllBelow(f))
	f.Err = f.checkListing(page, err, w.Remote.Traits(f.URL).IndexPages)
	if f.Err != nil {
		return
	}
	f.Mode = fs.ModeDir
	if page.isComparable() {
		f.fingerprint = fingerprint(page.Listing)
	}
	switch {
	case f.parent != nil && f.redirectedElsewhere(page.Found):
		f.markAsSymlink()
	case page.IsPlain:
		w.useListing(ctx, f, page.Listing)
	case !page.isComparable():
		f.firstPage = page
	case f.parent != nil && w.isLoop(ctx, f, page.Entries):
		f.markAsSymlink()
	default:
		w.useListing(ctx, f, page.Listing)
	}
}

// useListing stores a complete listing in f, and fetches what the walk needs besides: types, times and checksums.
func (w *Walker) useListing(ctx context.Context, f *folder, listing *schemes.Listing) {
	f.entries, f.Err = listing.Entries, listing.Incomplete
	w.findFolders(ctx, f.entries)
	w.findTimes(ctx, f, f.entries)
	f.below = w.subfolders(f)
	if i := slices.IndexFunc(f.entries, func(e schemes.Info) bool { return e.Name == w.SumsName }); i >= 0 && w.SumsName != "" {
		w.readSums(ctx, f, f.entries[i].URL)
	}
}

func (f *folder) markAsSymlink() {
	f.Mode, f.Again = fs.ModeSymlink|fs.ModeIrregular, true
}

// cost returns about the memory that f takes while it waits to be listed.
func (f *folder) cost() int {
	const rounding = 64
	return int(unsafe.Sizeof(*f)) + rounding + len(f.Path)*int(unsafe.Sizeof("")) + rowlimit.URLCost(f.URL) + rowlimit.TextCost(f.Name)
}

// checkListing returns the error of listing f. It also rejects a web server's
// redirect to something other than the folder.
func (f *folder) checkListing(page *Page, err error, indexPages bool) error {
	isWebFolder := indexPages && strings.HasSuffix(f.URL.Path(), "/")

	isUnreadSubfolder := err == nil && f.parent != nil && page.Incomplete != nil
	switch {
	case isWebFolder && errors.Is(err, schemes.ErrNotDir):
		// ErrNotDir would make the caller save the response as a file.
		return &schemes.StatusError{Message: "the folder redirects to a file, or to a page that is no index"}
	case err != nil:
		return err
	case f.parent == nil && indexPages && f.redirectedToAncestor(page.Found):
		return &schemes.StatusError{Message: "the folder redirects to one above it, " + page.Found.Redacted()}
	case isUnreadSubfolder && f.redirectedElsewhere(page.Found):
		// A redirected subfolder is skipped as a symlink, so its target must certainly be a folder.
		return fmt.Errorf("the folder redirects to %s: %w", page.Found.Redacted(), page.Incomplete)
	}
	return nil
}

// fingerprint sorts the listing, and returns a hash of its names. It leaves out
// sizes, since a file may grow between two listings of one folder.
func fingerprint(listing *schemes.Listing) uint64 {
	slices.SortFunc(listing.Entries, byName)
	hash := fnv.New64a()
	for _, e := range listing.Entries {
		fmt.Fprintln(hash, e.Name)
	}
	return hash.Sum64()
}

func byName(a, b schemes.Info) int { return strings.Compare(a.Name, b.Name) }

// redirectedElsewhere reports whether f was redirected to another folder, which
// may be above the start. A redirect to the same path on a mirror does not count.
func (f *folder) redirectedElsewhere(found *uri.URL) bool {
	return !strings.HasSuffix(path.Clean(uri.Unescape(found.Path())), path.Clean(uri.Unescape(f.URL.Path())))
}

// redirectedToAncestor reports whether f was redirected to a folder above it. Some
// sites redirect every missing page to their home page.
func (f *folder) redirectedToAncestor(found *uri.URL) bool {
	above := strings.TrimSuffix(found.Path(), "/") + "/"
	below, encloses := strings.CutPrefix(f.URL.Path(), above)
	isOwnPage := path.Ext(below) != "" && !strings.Contains(below, "/") // as index.html is
	return found.Origin() == f.URL.Origin() && encloses && !isOwnPage && strings.Trim(below, "/") != ""
}

// findFolders stats each entry of an index page that could be a folder linked without its trailing slash.
func (w *Walker) findFolders(ctx context.Context, entries []schemes.Info) {
	needsStat := func(e schemes.Info) bool {
		hasExtension := strings.Trim(path.Ext(e.Name), ".0123456789") != ""
		return MayBeFolder(e) && (w.Thorough || !hasExtension)
	}
	updateEach(entries, w.Parallel, needsStat, func(e *schemes.Info) { w.statEntry(ctx, e) })
}

// updateEach calls update for each item that needs it, on up to parallel goroutines, and waits for them all.
func updateEach[T any](items []T, parallel int, needsUpdate func(T) bool, update func(*T)) {
	var updates errgroup.Group
	updates.SetLimit(max(parallel, 1))
	for i := range items {
		if needsUpdate(items[i]) {
			updates.Go(func() error {
				update(&items[i])
				return nil
			})
		}
	}
	_ = updates.Wait()
}

// statEntry stats e, and fills in what its listing left out. It ignores errors, since fetching the entry reports them.
func (w *Walker) statEntry(ctx context.Context, e *schemes.Info) {
	info, err := w.Remote.Stat(ctx, e.URL)
	if err != nil {
		return
	}
	isFolder := info.Mode.IsDir() || dispatch.LedToFolder(e.URL, info)
	isSameFile := e.Mode.IsRegular() && info.URL != nil && info.URL.Path() == e.URL.Path()
	switch {
	case MayBeFolder(*e) && isFolder:
		e.Mode, e.URL = fs.ModeDir, e.URL.Join("")
	case info.ModTime.IsZero() || info.Mode.IsDir():
	case w.Thorough && isSameFile: // this saves the caller a second Stat
		info.URL, info.Name, info.Zoneless = e.URL, e.Name, e.Zoneless
		*e = info
	case !w.Period.IsZero():
		e.ModTime = info.ModTime
	}
}

// MayBeFolder reports that a listing said too little to rule a folder out.
func MayBeFolder(info schemes.Info) bool {
	return info.Approximate && info.Mode.IsRegular() && info.Size < 0 && info.ModTime.IsZero()
}
