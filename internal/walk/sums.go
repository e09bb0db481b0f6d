package walk

import (
	"context"
	"fmt"
	"strings"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/uri"
)

// folderSums is a folder's checksum file, or why it can verify nothing.
type folderSums struct {
	file *checksum.File
	err  error
	// has caches whether the folder has an entry of each name.
	has map[string]bool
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
	has, isKnown := f.sums.has[first]
	if isKnown {
		return has
	}
	u := f.URL.Join(first)
	if isFolder {
		u = u.Join("")
	}
	_, err := w.Remote.Stat(ctx, u)
	if f.sums.has == nil {
		f.sums.has = map[string]bool{}
	}
	f.sums.has[first] = err == nil
	return err == nil
}
