// Package walk finds what a remote folder or page holds, listing several folders at
// once. It saves nothing.
//
// It may assume that a listing is whole or says that it is not, but not that a
// tree has no loops.
package walk

import (
	"context"
	"io/fs"
	"iter"
	"slices"
	"sync"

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
	// ShowsFiltered yields what the filter leaves out too, though it goes into no such folder.
	ShowsFiltered bool
	// Depth, if not 0, is how many levels to list.
	Depth int
	// SumsName, if set, is the name of each folder's checksum file.
	SumsName string
	// Parallel is how many folders are listed at once.
	Parallel int
	// Thorough asks about every link that could be a folder, and not only about
	// those without an extension.
	Thorough bool
	// FoundSums is set once a checksum file has been read.
	FoundSums bool

	wanted *wanted
}

// Entry is a file, folder or link, or else a failure to list the folder at URL.
type Entry struct {
	schemes.Info
	// Path is the names from the start down to the entry.
	Path []string
	Err  error
	// Again marks a folder that was yielded before, and has proved to be a link.
	Again bool
	// Filtered marks what the filter leaves out, and Untimely a file that the period does.
	Filtered, Untimely bool

	parent  *folder
	reached progress
}

// Walk yields what is wanted below u: each folder's entries by name, and then
// its folders' in turn. A folder that proves to be a link, or to lie on a
// circle and be walked by a shorter path, is yielded again as a link.
//
// A listing in pages is yielded as they come, each in order. In a deep one, a
// folder comes before the first entry that it holds.
func (w *Walker) Walk(ctx context.Context, u *uri.URL) iter.Seq[Entry] {
	return w.Below(ctx, Entry{Info: schemes.Info{URL: u, Mode: fs.ModeDir}, reached: w.Pattern.add(nil, 0)})
}

// Below walks an entry that was taken for a file, and proved to be a folder.
func (w *Walker) Below(ctx context.Context, start Entry) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var listing sync.WaitGroup
		defer listing.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		begin := func(folders []*folder) {
			for _, f := range folders {
				if f.listed == nil {
					f.listed = make(chan struct{})
					listing.Go(func() { w.read(ctx, f) })
				}
			}
		}
		var stack []*folder
		if w.descends(start) {
			stack = append(stack, &folder{Entry: start})
		}
		seen := atlas{}
		for len(stack) > 0 && ctx.Err() == nil {
			begin(stack[max(0, len(stack)-w.Parallel):])
			f := stack[len(stack)-1]
			<-f.listed
			w.chart(seen, stack, begin)
			if w.isDetour(ctx, seen, f) {
				f.becomeLink()
			}
			if !w.visit(ctx, f, yield) {
				return
			}
			slices.Reverse(f.below)
			stack = append(stack[:len(stack)-1], f.below...)
			f.below = nil
		}
	}
}

func (w *Walker) visit(ctx context.Context, f *folder, yield func(Entry) bool) (ok bool) {
	if f.firstPage != nil {
		return w.visitPages(ctx, f, yield)
	}
	w.FoundSums = w.FoundSums || f.sums != nil
	if f.Err != nil { // which is reported, and may hide a match
		w.wanted.note(f.Path, true)
	}
	if (f.Err != nil || f.Again) && !yield(f.Entry) {
		return false
	}
	entries := f.entries
	f.entries = nil
	for i, info := range entries {
		entries[i] = schemes.Info{}
		if !w.offer(w.entryOf(f, info), yield) {
			return false
		}
	}
	return true
}

func (w *Walker) entryOf(f *folder, info schemes.Info) Entry {
	e := Entry{Info: info, Path: append(slices.Clip(f.Path), info.Name), parent: f, reached: w.Pattern.step(f.reached, info.Name)}
	e.Filtered = !w.Filter.Allows(e.Path, info.Mode.IsDir())
	return e
}

// offer yields e, unless it is not to be shown.
func (w *Walker) offer(e Entry, yield func(Entry) bool) (ok bool) {
	w.wanted.note(e.Path, e.Mode.IsDir() && !w.descends(e))
	if e.Filtered && !w.ShowsFiltered || !w.Pattern.matched(e.reached) {
		return true
	}
	if !e.Filtered {
		e.Untimely, e.Err = w.Period.leavesOut(e.Info)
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
	return !e.Filtered && w.Pattern.goesOn(e.reached) && (w.Depth == 0 || len(e.Path) < w.Depth)
}

// wantsAllBelow reports that the walk would go into every folder below f, but
// for those that the filter leaves out.
func (w *Walker) wantsAllBelow(f *folder) bool {
	return w.Depth == 0 && w.Pattern.entersAll(f.reached)
}
