package tree

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// maxSuspects is how many enclosing folders one folder is compared with.
	maxSuspects = 4
	// Two folders are compared by the start of a few of their files.
	maxCompared   = 8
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
	var lap []*folder
	suspects := 0
	for above := f.parent; above != nil && suspects < maxSuspects; above = above.parent {
		lap = append(lap, above)
		if above.fingerprint != f.fingerprint {
			continue
		}
		suspects++
		if w.filesAgree(ctx, above, entries) && w.repeats(ctx, f, lap) {
			return true
		}
	}
	return false
}

// filesAgree compares some entries with their namesakes in an enclosing folder,
// starting with those that the listings describe differently.
func (w *Walker) filesAgree(ctx context.Context, above *folder, entries []schemes.Info) bool {
	listing, _, err := w.Remote.List(ctx, above.URL)
	if err != nil || fingerprint(listing) != above.fingerprint || len(listing.Entries) != len(entries) {
		return false
	}
	var unlike, alike []int
	for i, inner := range entries {
		outer := listing.Entries[i]
		switch {
		case !inner.Mode.IsRegular() || inner.URL.HasQuery(): // such a link may work only once
		case inner.Size != outer.Size || !inner.ModTime.Equal(outer.ModTime):
			unlike = append(unlike, i)
		default:
			alike = append(alike, i)
		}
	}
	files := slices.Concat(unlike, alike)
	for _, i := range files[:min(len(files), maxCompared)] {
		if w.differ(ctx, listing.Entries[i].URL, entries[i].URL) {
			return false
		}
	}
	return true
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

// repeats follows, again and again, the path that led to f through the folders
// of lap, which has the innermost first. It reports whether that ends as a loop does.
func (w *Walker) repeats(ctx context.Context, f *folder, lap []*folder) bool {
	period := len(lap)
	path, u := slices.Clone(f.Path), f.URL
	lastLap := make([][]schemes.Info, period)
	for levels := period + 1; len(path) < MaxDepth; levels++ {
		name := path[len(path)-period]
		path = append(path, name)
		entry := u.Join(name)
		u = entry.Join("")
		listing, _, err := w.Remote.List(ctx, u)
		phase := levels % period
		switch {
		case err != nil:
			if levels > fewestLinks && w.isDeadEnd(ctx, entry, err) {
				return true
			}
		case fingerprint(listing) == lap[period-1-phase].fingerprint:
			lastLap[phase] = listing.Entries
			continue
		case isHTTP(u) && levels >= fewestLinuxLinks && levels/period <= mostLinuxLinks:
			// Apache leaves out the links that it can no longer follow.
			if addsNothing(listing.Entries, lastLap[phase]) {
				return true
			}
		}
		f.finite = path
		return false
	}
	return true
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
