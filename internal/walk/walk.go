// Package walk finds what a remote folder or page holds, listing several folders at
// once. It saves nothing.
//
// It may assume that a listing is whole or says that it is not, but not that a
// tree has no loops.
package walk

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// MaxDepth is the deepest that a walk goes.
const MaxDepth = 256

// Remote is what a walk needs of a client.
type Remote interface {
	// List reads a folder's first page. deep is as in [schemes.Request].
	List(ctx context.Context, u *uri.URL, deep bool) (*Page, error)
	Stat(ctx context.Context, u *uri.URL) (schemes.Info, error)
	Sums(ctx context.Context, u *uri.URL) (*checksum.File, error)
	// Peek returns the first n bytes of a file, or all of a shorter one.
	Peek(ctx context.Context, u *uri.URL, n int64) ([]byte, schemes.Info, error)
	// Traits returns the traits of u's scheme.
	Traits(u *uri.URL) schemes.Traits
}

// Walker says which part of a tree is wanted.
type Walker struct {
	Remote  Remote
	Pattern Pattern
	Filter  Filter
	Period  Period
	// ShowsFiltered also yields the entries that the filter excludes, but does not enter such a folder.
	ShowsFiltered bool
	// ShowsMarkers also yields the empty objects that only mark folders.
	ShowsMarkers bool
	// Depth, if not 0, is how many levels to list.
	Depth int
	// SumsName, if set, is the name of each folder's checksum file.
	SumsName string
	// Parallel is how many folders are listed at once.
	Parallel int
	// Thorough stats every entry of an index page that could be a folder, and not only those without an extension.
	Thorough bool
	// FoundSums is set once a checksum file has been read.
	FoundSums bool

	// unmatched are the alternatives that no entry has matched yet.
	unmatched []alternative
}

// Entry is a file, folder or symlink, or else a failure to list the folder at URL.
type Entry struct {
	schemes.Info
	// Path is the names from the start down to the entry.
	Path []string
	Err  error
	// Again marks a folder that was yielded before, and has proved to be a symlink.
	Again bool
	// Filtered marks an entry that the filter excludes, and OutsidePeriod a file that is outside the period.
	Filtered, OutsidePeriod bool
	// IsMarker says that it is an empty object with the name of a folder, and so no file.
	IsMarker bool

	parent *folder
	state  matchState
}

// Walk yields what is wanted below u: a folder's entries sorted by name, and then those
// of each subfolder. A folder that proves to be a symlink is yielded again, as one. If
// too many folders repeat an ancestor, the walk ends with a failure of u itself.
//
// A paged listing is yielded page by page, each sorted. In a deep one, a folder comes before its first entry.
func (w *Walker) Walk(ctx context.Context, u *uri.URL) iter.Seq[Entry] {
	return w.Below(ctx, Entry{Info: schemes.Info{URL: u, Mode: fs.ModeDir}, state: w.Pattern.add(nil, 0)})
}

// Below walks the folder start, such as an entry that was taken for a file and proved to be a folder.
func (w *Walker) Below(ctx context.Context, start Entry) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		ctx, cancel := context.WithCancel(ctx)
		ahead := newReadAhead(ctx, w)
		defer ahead.stop()
		defer cancel()
		var stack []*folder
		if w.descends(start) {
			stack = append(stack, &folder{Entry: start})
		}
		var recurrences int
		for len(stack) > 0 && ctx.Err() == nil {
			ahead.await(stack)
			f := stack[len(stack)-1]
			if f.recurs {
				recurrences++
			}
			if recurrences > maxRecurrences {
				// The failure is the start's, so that nothing below it counts as fully listed.
				w.noteEntry(start.Path, true)
				start.Err = errTooManyRecurrences(f)
				yield(start)
				return
			}
			isPaged := f.firstPage != nil
			if !w.visit(ctx, f, yield) {
				return
			}
			ahead.visited(f, isPaged)
			slices.Reverse(f.below)
			stack = append(stack[:len(stack)-1], f.below...)
			f.below = nil
		}
	}
}

// visit yields the entries of a folder that has been listed. It returns false if the walk must stop.
func (w *Walker) visit(ctx context.Context, f *folder, yield func(Entry) bool) (ok bool) {
	if f.firstPage != nil {
		return w.visitPages(ctx, f, yield)
	}
	w.FoundSums = w.FoundSums || f.sums != nil
	if f.Err != nil { // which is reported, and may hide a match
		w.noteEntry(f.Path, true)
	}
	if mustReport := f.Err != nil || f.Again; mustReport && !yield(f.Entry) {
		return false
	}
	entries, isMarker := new(markerFinder).next(f.entries, true)
	f.entries = nil
	for i, info := range entries {
		entries[i] = schemes.Info{}
		e := w.entryOf(f, info)
		if e.IsMarker = isMarker[info.Name] && isEmptyFile(info); !w.offer(e, yield) {
			return false
		}
	}
	return true
}

func (w *Walker) entryOf(f *folder, info schemes.Info) Entry {
	e := Entry{Info: info, Path: append(slices.Clip(f.Path), info.Name), parent: f, state: w.Pattern.step(f.state, info.Name)}
	e.Filtered = !w.Filter.Allows(e.Path, info.Mode.IsDir())
	return e
}

// offer yields e if it matches the pattern and the filter. It returns false if the walk must stop.
func (w *Walker) offer(e Entry, yield func(Entry) bool) (ok bool) {
	if e.IsMarker {
		return !w.ShowsMarkers || yield(e)
	}
	w.noteEntry(e.Path, e.Mode.IsDir() && !w.descends(e))
	if isShown := (!e.Filtered || w.ShowsFiltered) && w.Pattern.matched(e.state); !isShown {
		return true
	}
	if !e.Filtered {
		e.OutsidePeriod, e.Err = w.Period.excludes(e.Info)
	}
	return yield(e)
}

// subfolders returns those of f's entries that the walk goes into.
func (w *Walker) subfolders(f *folder) (below []*folder) {
	for _, info := range f.entries {
		if !info.Mode.IsDir() {
			continue
		}
		if e := w.entryOf(f, info); w.descends(e) {
			below = append(below, &folder{Entry: e})
		}
	}
	return below
}

func (w *Walker) descends(e Entry) bool {
	return !e.Filtered && w.Pattern.canMatchBelow(e.state) && (w.Depth == 0 || len(e.Path) < w.Depth)
}

// wantsAllBelow reports that the walk would go into every folder below f, but
// for those that the filter leaves out.
func (w *Walker) wantsAllBelow(f *folder) bool {
	return w.Depth == 0 && w.Pattern.matchesAllDepths(f.state)
}

// Page is a listing, or a part of one.
type Page struct {
	*schemes.Listing
	// Found is the URL at which the folder was found.
	Found *uri.URL
	// MarksLinks says that no symlink is listed as a folder, as in object storage, so there are no loops.
	MarksLinks bool
	// IsPlain says that the page is a whole folder, sorted by name, in which no name repeats and no symlink is listed as a folder.
	IsPlain bool
	// More reads the next page, and is nil on the last. It may be called once.
	More func(ctx context.Context) (*Page, error)
}

// isComparable reports whether loop detection applies: p is the whole listing of one folder, which may be a symlink.
func (p *Page) isComparable() bool { return p.More == nil && !p.Deep && !p.MarksLinks }

// all yields p and each later page, which it reads on demand. It stops after an error.
func (p *Page) all(ctx context.Context) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		page, err := p, error(nil)
		for yield(page, err) {
			if isLast := err != nil || page.More == nil; isLast {
				return
			}
			page, err = page.More(ctx)
		}
	}
}

// folderSums is a folder's checksum file, or why it can verify nothing.
type folderSums struct {
	file *checksum.File
	err  error
	// has caches whether the folder has an entry of each name.
	has map[string]bool
	// padded is nil until [Walker.paddedNames] has listed the folder.
	padded map[string]bool
}

// readSums reads the checksum file at u into f.sums. One unusable line fails the
// whole file, since that line may be about any file.
func (w *Walker) readSums(ctx context.Context, f *folder, u *uri.URL) {
	file, err := w.Remote.Sums(ctx, u)
	if err == nil {
		if err = file.CheckAllUsable(); err != nil {
			file, err = nil, fmt.Errorf("%s: %w", u.Redacted(), err)
		}
	}
	f.sums = &folderSums{file: file, err: err}
}

// Checksums returns e's checksums from the checksum files in its folder and those
// above. It is not safe for concurrent use.
func (w *Walker) Checksums(ctx context.Context, e Entry) (all []checksum.Sum, err error) {
	for f := e.parent; f != nil; f = f.parent {
		switch {
		case f.sums == nil:
		case f.sums.err != nil:
			return nil, f.sums.err
		case f == e.parent && e.Name == w.SumsName: // it cannot hold its own checksum, though many have a line for it
		default:
			sums, err := w.listedIn(ctx, f, strings.Join(e.Path[len(f.Path):], "/"))
			if err != nil {
				return nil, err
			}
			all = append(all, sums...)
		}
	}
	return all, nil
}

// listedIn returns the checksums of a path below f. A checksum file that was made in another folder has a
// prefix on each path, as in "dist/a.iso" or "/srv/a.iso", so the shortest path with that ending counts too.
func (w *Walker) listedIn(ctx context.Context, f *folder, path string) ([]checksum.Sum, error) {
	sums, err := f.sums.file.Exact(path)
	if err != nil || len(sums) > 0 {
		return sums, err
	}
	var shortest string
	for listed := range f.sums.file.Endings(path) {
		if isShorter := shortest == "" || len(listed) < len(shortest); isShorter && !w.startsWithEntry(ctx, f, listed) {
			shortest = listed
		}
	}
	if shortest == "" {
		return nil, nil
	}
	return f.sums.file.Exact(shortest)
}

// startsWithEntry reports whether the first name of a listed path exists in f, in which case
// the line is about another file. In doubt it is false, so that the checksum is applied.
func (w *Walker) startsWithEntry(ctx context.Context, f *folder, listed string) bool {
	first, _, isFolder := strings.Cut(listed, "/")
	if first == "" || first == ".." {
		return false
	}
	if !isFolder {
		return w.paddedNames(ctx, f)[first]
	}
	has, isKnown := f.sums.has[first]
	if isKnown {
		return has
	}
	_, err := w.Remote.Stat(ctx, f.URL.Join(first, ""))
	if f.sums.has == nil {
		f.sums.has = map[string]bool{}
	}
	f.sums.has[first] = err == nil
	return err == nil
}

// paddedNames returns the names in f that a checksum file's line could be mistaken for, such as "a.iso ".
// It lists f, once, since a server on Windows answers for such a name though it has only the plain one.
func (w *Walker) paddedNames(ctx context.Context, f *folder) map[string]bool {
	if f.sums.padded == nil {
		f.sums.padded = map[string]bool{}
		_ = EachEntry(ctx, w.Remote, f.URL, func(e schemes.Info) { // in doubt, the checksum is applied
			if checksum.Unpadded(e.Name) != e.Name {
				f.sums.padded[e.Name] = true
			}
		})
	}
	return f.sums.padded
}
