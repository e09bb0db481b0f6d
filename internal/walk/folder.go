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

// folder is an entry that is being listed. Its other fields are ready once
// listed is closed.
type folder struct {
	Entry
	listed chan struct{}
	// surveyed says that the walk has it on its map.
	surveyed bool

	// firstPage takes the place of entries if the listing is yielded as it comes.
	firstPage   *Page
	entries     []schemes.Info
	below       []*folder
	fingerprint uint64
	// finite is a path through this folder that was followed to its end.
	finite []string
	sums   *folderSums
}

var errTooDeep = fault.New(schemes.ErrTooLarge, "the tree is over the limit of %d levels", MaxDepth)

func (w *Walker) read(ctx context.Context, f *folder) {
	defer close(f.listed)
	if len(f.Path) >= MaxDepth {
		f.Err = errTooDeep
		return
	}
	page, err := w.Remote.List(ctx, f.URL, w.wantsAllBelow(f))
	f.Err = f.checkAnswer(page, err, w.Remote.Traits(f.URL).IndexPages)
	if f.Err != nil {
		return
	}
	f.Mode = fs.ModeDir
	if page.isComparable() {
		f.fingerprint = fingerprint(page.Listing)
	}
	switch {
	case f.parent != nil && f.ledAway(page.Found):
		f.becomeLink()
	case !page.isComparable():
		f.firstPage = page
	case f.parent != nil && w.isLoop(ctx, f, page.Entries):
		f.becomeLink()
	default:
		w.takeWhole(ctx, f, page.Listing)
	}
}

func (w *Walker) takeWhole(ctx context.Context, f *folder, listing *schemes.Listing) {
	f.entries, f.Err = listing.Entries, listing.Incomplete
	w.findFolders(ctx, f.entries)
	w.findTimes(ctx, f, f.entries)
	f.below = w.subfolders(f)
	if i := slices.IndexFunc(f.entries, func(e schemes.Info) bool { return e.Name == w.SumsName }); i >= 0 && w.SumsName != "" {
		w.readSums(ctx, f, f.entries[i].URL)
	}
}

func (f *folder) becomeLink() {
	f.Mode, f.Again = fs.ModeSymlink|fs.ModeIrregular, true
	f.entries, f.below = nil, nil
}

// cost returns about the memory that f takes while it waits to be listed.
func (f *folder) cost() int {
	const rounding = 64
	return int(unsafe.Sizeof(*f)) + rounding + len(f.Path)*int(unsafe.Sizeof("")) + rowlimit.URLCost(f.URL) + rowlimit.TextCost(f.Name)
}

// held counts the entries that wait to be yielded.
func (f *folder) held() int {
	if f.firstPage != nil {
		return len(f.firstPage.Entries)
	}
	return len(f.entries)
}

// branches reports a folder that could lead back to itself.
func (f *folder) branches() bool {
	return f.Err == nil && slices.ContainsFunc(f.entries, func(e schemes.Info) bool { return e.Mode.IsDir() })
}

// checkAnswer refuses what a web server sent in the place of the folder.
func (f *folder) checkAnswer(page *Page, err error, indexPages bool) error {
	isWebFolder := indexPages && strings.HasSuffix(f.URL.Path(), "/")
	switch {
	case isWebFolder && errors.Is(err, schemes.ErrNotDir):
		// As ErrNotDir, this would invite the caller to take the answer for a file.
		return &schemes.StatusError{Message: "the folder redirects to a file, or to a page that is no index"}
	case err != nil:
		return err
	case f.parent == nil && indexPages && f.ledAbove(page.Found):
		return &schemes.StatusError{Message: "the folder redirects to one above it, " + page.Found.Redacted()}
	case f.parent != nil && page.Incomplete != nil && f.ledAway(page.Found):
		// Only what surely leads to a folder may be passed over as a link.
		return fmt.Errorf("the folder redirects to %s: %w", page.Found.Redacted(), page.Incomplete)
	}
	return nil
}

// fingerprint sorts the listing, and sums up its names. It leaves out sizes,
// since a file may grow between two looks at one folder.
func fingerprint(listing *schemes.Listing) uint64 {
	slices.SortFunc(listing.Entries, byName)
	hash := fnv.New64a()
	for _, e := range listing.Entries {
		fmt.Fprintln(hash, e.Name)
	}
	return hash.Sum64()
}

func byName(a, b schemes.Info) int { return strings.Compare(a.Name, b.Name) }

// ledAway reports a redirect to another folder, which may be above the start.
// One to the same path on a mirror is fine.
func (f *folder) ledAway(found *uri.URL) bool {
	return !strings.HasSuffix(path.Clean(uri.Unescape(found.Path())), path.Clean(uri.Unescape(f.URL.Path())))
}

// ledAbove reports a redirect to an enclosing folder, such as the home page
// with which some sites answer for whatever they lack.
func (f *folder) ledAbove(found *uri.URL) bool {
	above := strings.TrimSuffix(found.Path(), "/") + "/"
	below, encloses := strings.CutPrefix(f.URL.Path(), above)
	isOwnPage := path.Ext(below) != "" && !strings.Contains(below, "/") // as index.html is
	return found.Origin() == f.URL.Origin() && encloses && !isOwnPage && strings.Trim(below, "/") != ""
}

// findFolders asks about each link on an index page that could be a folder
// without its slash.
func (w *Walker) findFolders(ctx context.Context, entries []schemes.Info) {
	var asking errgroup.Group
	asking.SetLimit(w.Parallel)
	for i := range entries {
		if e := &entries[i]; MayBeFolder(*e) && (w.Thorough || strings.Trim(path.Ext(e.Name), ".0123456789") == "") {
			asking.Go(func() error {
				w.askAbout(ctx, e)
				return nil
			})
		}
	}
	_ = asking.Wait()
}

// askAbout adds to an entry what its listing left open. Fetching it will meet any error again.
func (w *Walker) askAbout(ctx context.Context, e *schemes.Info) {
	info, err := w.Remote.Stat(ctx, e.URL)
	switch {
	case err != nil:
	case MayBeFolder(*e) && (info.Mode.IsDir() || dispatch.LedToFolder(e.URL, info)):
		e.Mode, e.URL = fs.ModeDir, e.URL.Join("")
	case info.ModTime.IsZero() || info.Mode.IsDir():
	case w.Thorough && e.Mode.IsRegular() && info.URL.Path() == e.URL.Path(): // which spares the next asking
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
