package walk

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// maxCandidates is how many ancestors with the same names one folder is compared with.
	maxCandidates = 4
	// Two folders are compared by the first comparedBytes of up to maxCompared files.
	maxCompared   = 1000
	comparedBytes = 64 << 10

	// A symlink loop on a disk ends where the system stops following symlinks: after
	// 32 on macOS and 40 on Linux, less those that led to the loop.
	minLoopDepth      = 30
	minLinuxLoopDepth = 37
	maxLinuxSymlinks  = 40

	// maxRecurrences is how often a listing may recur inside itself before the walk fails. isLoop ends each
	// path, but n folders that symlink to each other have about n! paths. A recurrence counts only if it
	// goes on for minLoopDepth levels, so copies side by side and trees such as 00/00/ to ff/ff/ never do.
	maxRecurrences = 1000
)

var errDifferent = errors.New("the folders differ")

// errTooManyRecurrences names the last folder that recurred, to show what to exclude.
func errTooManyRecurrences(last *folder) error {
	return fault.Mark(fault.NarrowWalk, fault.New(schemes.ErrTooLarge,
		"the tree is over the limit of %d folders that repeat one above them, such as %.200q; its folders may be symlinks to each other",
		maxRecurrences, strings.Join(last.Path, "/")))
}

// isLoop reports whether f is a symlink to one of its ancestors, on a server that lists symlinks
// as folders. Nested folders can look alike too, so their files must match, and the path from
// the ancestor to f must repeat without leading to anything new. isLoop also sets f.recurs.
func (w *Walker) isLoop(ctx context.Context, f *folder, entries []schemes.Info) bool {
	if known := f.parent.finitePath; len(known) >= len(f.Path) && slices.Equal(known[:len(f.Path)], f.Path) {
		f.finitePath = known
		return false
	}
	var cycle []step
	candidates := 0
	for inner := f; inner.parent != nil && candidates < maxCandidates; inner = inner.parent {
		cycle = slices.Insert(cycle, 0, inner.step())
		above := inner.parent
		if above.fingerprint != f.fingerprint {
			continue
		}
		candidates++
		f.recurs = f.recurs || len(f.Path) >= minLoopDepth
		if !w.hasSameContent(ctx, above.URL, entries) {
			continue
		}
		followed, endless := w.followCycle(ctx, f, cycle)
		f.recurs = f.recurs || len(f.Path)+len(followed) >= minLoopDepth
		if endless {
			return true
		}
		f.finitePath = slices.Concat(f.Path, followed)
	}
	return false
}

// step is one level of a path: a name, and the fingerprint of the folder that it leads to.
type step struct {
	name        string
	fingerprint uint64
}

func (f *folder) step() step { return step{f.Path[len(f.Path)-1], f.fingerprint} }

// listToCompare lists the folder at u. It fails if the listing is paged or deep, and so cannot be compared.
func (w *Walker) listToCompare(ctx context.Context, u *uri.URL) (*schemes.Listing, error) {
	page, err := w.Remote.List(ctx, u, false)
	if err != nil {
		return nil, err
	}
	if !page.isComparable() {
		return nil, errDifferent
	}
	return page.Listing, nil
}

// hasSameContent lists the folder at u, and reports whether it has the same names
// and files as entries, which are sorted.
func (w *Walker) hasSameContent(ctx context.Context, u *uri.URL, entries []schemes.Info) bool {
	listing, err := w.listToCompare(ctx, u)
	if err != nil {
		return false
	}
	slices.SortFunc(listing.Entries, byName)
	sameNames := slices.EqualFunc(listing.Entries, entries, func(a, b schemes.Info) bool { return a.Name == b.Name })
	return sameNames && w.filesAgree(ctx, listing.Entries, entries)
}

// filesAgree reports whether each file of entries matches the one at the same
// index of counterparts. It starts with those whose listed size or time differs.
func (w *Walker) filesAgree(ctx context.Context, counterparts, entries []schemes.Info) bool {
	var differing, matching []int
	for i, inner := range entries {
		outer := counterparts[i]
		switch {
		case !inner.Mode.IsRegular() || inner.URL.HasQuery(): // such a link may work only once
		case inner.Size != outer.Size || !inner.ModTime.Equal(outer.ModTime):
			differing = append(differing, i)
		default:
			matching = append(matching, i)
		}
	}
	files := slices.Concat(differing, matching)
	comparing, ctx := errgroup.WithContext(ctx)
	comparing.SetLimit(w.Parallel)
	for _, i := range files[:min(len(files), maxCompared)] {
		comparing.Go(func() error {
			if ctx.Err() != nil || w.differ(ctx, counterparts[i].URL, entries[i].URL) {
				return errDifferent
			}
			return nil
		})
	}
	return comparing.Wait() == nil
}

// differ reports whether two files have different samples. It samples outer twice,
// so that a file which is being written does not count as different.
func (w *Walker) differ(ctx context.Context, outer, inner *uri.URL) bool {
	before := w.sample(ctx, outer)
	return w.sample(ctx, inner) != before && w.sample(ctx, outer) == before
}

// sample is a file's size, its time and a hash of its start. It is zero for a folder, and for what cannot be read.
type sample struct {
	size, modTime int64
	start         uint32
}

func (w *Walker) sample(ctx context.Context, u *uri.URL) sample {
	start, info, err := w.Remote.Peek(ctx, u, comparedBytes)
	if isReadableFile := err == nil && !info.Mode.IsDir() && !dispatch.LedToFolder(u, info); !isReadableFile {
		return sample{}
	}
	return sample{info.Size, info.ModTime.Unix(), crc32.ChecksumIEEE(start)}
}

// followCycle descends from start by the steps of cycle, again and again. It returns the names that it
// followed, and whether the descent ended as a symlink loop does. One round of cycle has already led to start.
func (w *Walker) followCycle(ctx context.Context, start *folder, cycle []step) (followed []string, endless bool) {
	period, u := len(cycle), start.URL
	lastCycle := make([][]schemes.Info, period)
	for levels := period + 1; len(start.Path)+len(followed) < MaxDepth; levels++ {
		phase := len(followed) % period
		followed = append(followed, cycle[phase].name)
		entry := u.Join(cycle[phase].name)
		u = entry.Join("")
		listing, err := w.listToCompare(ctx, u)
		switch {
		case err != nil:
			return followed, levels > minLoopDepth && w.isBrokenSymlink(ctx, entry, err)
		case fingerprint(listing) != cycle[phase].fingerprint:
			// Apache leaves out the symlinks that it can no longer follow.
			atLimit := w.Remote.Traits(u).IndexPages && levels >= minLinuxLoopDepth && levels/period <= maxLinuxSymlinks
			return followed, atLimit && hasNoNewNames(listing.Entries, lastCycle[phase])
		}
		lastCycle[phase] = listing.Entries
	}
	return followed, true
}

// isBrokenSymlink reports whether the server lists entry, but serves it neither as
// a folder nor as a file. err is the error of listing it.
func (w *Walker) isBrokenSymlink(ctx context.Context, entry *uri.URL, err error) bool {
	status, refused := errors.AsType[*schemes.StatusError](err)
	switch {
	case !refused || status.Code == 0:
		return false
	case !errors.Is(err, fs.ErrNotExist):
		return true
	}
	_, err = w.Remote.Stat(ctx, entry)
	return err != nil
}

// hasNoNewNames reports whether every name in entries is also in known, which is sorted.
func hasNoNewNames(entries, known []schemes.Info) bool {
	return !slices.ContainsFunc(entries, func(e schemes.Info) bool {
		_, found := slices.BinarySearchFunc(known, e.Name, func(k schemes.Info, name string) int { return strings.Compare(k.Name, name) })
		return !found
	})
}
