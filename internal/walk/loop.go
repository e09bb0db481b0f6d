package walk

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// maxSuspects is how many enclosing folders one folder is compared with.
	maxSuspects = 4
	// Two folders are compared by the start of so many of their files.
	maxCompared   = 1000
	comparedBytes = 64 << 10

	// A loop of links on a disk ends where the system stops following them:
	// after 32 on macOS and 40 on Linux, less those that led to the loop.
	fewestLinks      = 30
	fewestLinuxLinks = 37
	mostLinuxLinks   = 40
)

// isLoop finds a link to an enclosing folder on a server that does not mark
// links, as web servers do not. Nested folders can look alike too, so the files
// must agree, and the path between the two must lead on and on to nothing new.
func (w *Walker) isLoop(ctx context.Context, f *folder, entries []schemes.Info) bool {
	if known := f.parent.finite; len(known) >= len(f.Path) && slices.Equal(known[:len(f.Path)], f.Path) {
		f.finite = known
		return false
	}
	var lap []step
	suspects := 0
	for inner := f; inner.parent != nil && suspects < maxSuspects; inner = inner.parent {
		lap = slices.Insert(lap, 0, inner.step())
		above := inner.parent
		if above.fingerprint != f.fingerprint {
			continue
		}
		suspects++
		_, alike := w.resembles(ctx, above.URL, entries)
		if !alike {
			continue
		}
		followed, endless := w.repeats(ctx, f.place(), lap, len(lap))
		if endless {
			return true
		}
		f.finite = slices.Concat(f.Path, followed)
	}
	return false
}

// step leads by a name to a folder with that fingerprint.
type step struct {
	name        string
	fingerprint uint64
}

func (f *folder) step() step { return step{f.Path[len(f.Path)-1], f.fingerprint} }

// place is where a walk found a folder.
type place struct {
	url     *uri.URL
	path    []string
	reached progress
}

func (f *folder) place() place { return place{f.URL, f.Path, f.reached} }

func (p place) depth() int { return len(p.path) }

// listToCompare fails for a listing that cannot show two folders to be one.
func (w *Walker) listToCompare(ctx context.Context, u *uri.URL) (*schemes.Listing, error) {
	page, err := w.Remote.List(ctx, u, false)
	if err != nil {
		return nil, err
	}
	if !page.isComparable() {
		return nil, errUnlike
	}
	return page.Listing, nil
}

// resembles lists the folder at u, and reports that it has the names and the
// files of entries, which are sorted.
func (w *Walker) resembles(ctx context.Context, u *uri.URL, entries []schemes.Info) (own []schemes.Info, alike bool) {
	listing, err := w.listToCompare(ctx, u)
	if err != nil {
		return nil, false
	}
	slices.SortFunc(listing.Entries, byName)
	sameNames := slices.EqualFunc(listing.Entries, entries, func(a, b schemes.Info) bool { return a.Name == b.Name })
	return listing.Entries, sameNames && w.filesAgree(ctx, listing.Entries, entries)
}

// filesAgree compares entries with their namesakes in another folder,
// starting with those that the listings describe differently.
func (w *Walker) filesAgree(ctx context.Context, namesakes, entries []schemes.Info) bool {
	var unlike, alike []int
	for i, inner := range entries {
		outer := namesakes[i]
		switch {
		case !inner.Mode.IsRegular() || inner.URL.HasQuery(): // such a link may work only once
		case inner.Size != outer.Size || !inner.ModTime.Equal(outer.ModTime):
			unlike = append(unlike, i)
		default:
			alike = append(alike, i)
		}
	}
	files := slices.Concat(unlike, alike)
	comparing, ctx := errgroup.WithContext(ctx)
	comparing.SetLimit(w.Parallel)
	for _, i := range files[:min(len(files), maxCompared)] {
		comparing.Go(func() error {
			if ctx.Err() != nil || w.differ(ctx, namesakes[i].URL, entries[i].URL) {
				return errUnlike
			}
			return nil
		})
	}
	return comparing.Wait() == nil
}

// differ is false for a file that is being written, which differs from itself.
func (w *Walker) differ(ctx context.Context, outer, inner *uri.URL) bool {
	before := w.sample(ctx, outer)
	return w.sample(ctx, inner) != before && w.sample(ctx, outer) == before
}

// sample is zero for a folder, and for what cannot be read.
type sample struct {
	size, modTime int64
	start         uint32
}

func (w *Walker) sample(ctx context.Context, u *uri.URL) sample {
	start, info, err := w.Remote.Peek(ctx, u, comparedBytes)
	if err != nil || info.Mode.IsDir() || dispatch.LedToFolder(u, info) {
		return sample{}
	}
	return sample{info.Size, info.ModTime.Unix(), crc32.ChecksumIEEE(start)}
}

// repeats follows lap from start again and again, and reports whether that ends as
// a loop does. before is how many levels of it led to start.
func (w *Walker) repeats(ctx context.Context, start place, lap []step, before int) (followed []string, endless bool) {
	period, u := len(lap), start.url
	lastLap := make([][]schemes.Info, period)
	for levels := before + 1; start.depth()+len(followed) < MaxDepth; levels++ {
		phase := len(followed) % period
		followed = append(followed, lap[phase].name)
		entry := u.Join(lap[phase].name)
		u = entry.Join("")
		listing, err := w.listToCompare(ctx, u)
		switch {
		case err != nil:
			return followed, levels > fewestLinks && w.isDeadEnd(ctx, entry, err)
		case fingerprint(listing) != lap[phase].fingerprint:
			// Apache leaves out the links that it can no longer follow.
			atLimit := w.Remote.Traits(u).IndexPages && levels >= fewestLinuxLinks && levels/period <= mostLinuxLinks
			return followed, atLimit && addsNothing(listing.Entries, lastLap[phase])
		}
		lastLap[phase] = listing.Entries
	}
	return followed, true
}

// isDeadEnd reports that the server has neither a folder nor a file for an
// entry that it lists, given the error of listing that.
func (w *Walker) isDeadEnd(ctx context.Context, entry *uri.URL, err error) bool {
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

// addsNothing reports that every name is among the known, which are sorted.
func addsNothing(entries, known []schemes.Info) bool {
	return !slices.ContainsFunc(entries, func(e schemes.Info) bool {
		_, found := slices.BinarySearchFunc(known, e.Name, func(k schemes.Info, name string) int { return strings.Compare(k.Name, name) })
		return !found
	})
}
