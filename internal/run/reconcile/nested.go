package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file looks for the endings of the target's path among the source's folders.

// findSourceFolders returns those of paths that the source has as folders, in its own spelling. The paths
// come from the target, so a server is asked only about names that it has listed itself.
func (r *syncer) findSourceFolders(paths [][]string) (found [][]string, err error) {
	if !r.source.isLocal() {
		return r.findListedFolders(nil, nil, paths)
	}
	for _, path := range paths {
		if r.source.hasFolder(r.ctx, path) {
			found = append(found, path)
		} else if err := r.checkLocalPathIsOpen(path); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// checkLocalPathIsOpen fails if a folder on the way to path cannot be entered, and may hold the target.
func (r *syncer) checkLocalPathIsOpen(path []string) error {
	for depth := 1; depth < len(path); depth++ {
		switch _, err := os.Stat(r.source.localPath(path[:depth+1])); {
		case errors.Is(err, fs.ErrPermission):
			return r.checkNotAboveTarget(path[:depth], nil, [][]string{path[depth:]}, err)
		case err != nil:
			return nil
		}
	}
	return nil
}

// findListedFolders looks for paths below folder, whose entry is listed. It reads only the
// first page of a listing, since all writes wait for it; note sees the later ones.
func (r *syncer) findListedFolders(folder []string, listed *schemes.Info, paths [][]string) (found [][]string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	page, err := r.source.Site.List(r.ctx, r.source.folderURL(folder), false)
	if err != nil {
		return nil, r.checkNotAboveTarget(folder, listed, paths, err)
	}
	if page.Incomplete != nil && folder != nil {
		if err := r.checkNotAboveTarget(folder, listed, paths, page.Incomplete); err != nil {
			return nil, err
		}
	}
	for _, entry := range page.Entries {
		if entry.Mode.IsRegular() && !walk.MayBeFolder(entry) {
			continue
		}
		var deeper [][]string
		below := append(slices.Clip(folder), entry.Name)
		for _, path := range paths {
			switch {
			case !strings.EqualFold(path[0], entry.Name):
			case len(path) > 1:
				deeper = append(deeper, path[1:])
			case entry.Mode.IsDir() || r.source.hasFolder(r.ctx, below) || r.source.describeFolder(r.ctx, below) != nil:
				found = append(found, below)
			}
		}
		more, err := r.findListedFolders(below, &entry, deeper)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// checkNotAboveTarget is for a folder of the source that cannot be searched for paths, as cause says. It fails
// unless that folder differs from each one that is so far above the target. listed is its entry, or nil.
func (r *syncer) checkNotAboveTarget(folder []string, listed *schemes.Info, paths [][]string, cause error) error {
	if folder == nil {
		return errorIf(!errors.Is(cause, fs.ErrNotExist), cause)
	}
	if listed == nil || !listed.Mode.IsDir() {
		listed = r.source.describeFolder(r.ctx, folder)
	}
	switch {
	case listed == nil: // a symlink to a file, or to nothing
		return errorIf(fault.IsTransient(cause), cause)
	case r.target.isStore() && !r.source.isStore(): // a bucket has no folders to compare
		return nil
	}
	for _, path := range paths {
		if !r.differsFromAncestor(*listed, len(path)) {
			return fault.New(fault.ErrBlocked, "the source and the target may overlap in the source's folder %q, which cannot be searched: %v",
				strings.Join(folder, "/"), fault.Cause(cause))
		}
	}
	return nil
}

// describeFolder follows a symlink. It returns nil unless the side shows a folder at path.
func (s *side) describeFolder(ctx context.Context, path []string) *schemes.Info {
	info, err := s.Site.Stat(ctx, s.URL.Join(path...))
	if err != nil || !info.Mode.IsDir() {
		return nil
	}
	return &info
}

// differsFromAncestor reports that a folder of the source has another time or mode than the one that many levels above the target.
func (r *syncer) differsFromAncestor(folder schemes.Info, levels int) bool {
	u, err := r.target.folderURL(nil).Resolve(strings.Repeat("../", levels))
	if err != nil {
		return false
	}
	ancestor, err := r.target.Site.Stat(r.ctx, u)
	if err != nil {
		return false
	}
	tolerance := time.Minute // the folder may be in use
	if !filemode.AreExact(r.source.URL) || !filemode.AreExact(u) {
		tolerance = 48 * time.Hour // a listing may give just a date, in any zone
	}
	hasTimes := !folder.ModTime.IsZero() && !ancestor.ModTime.IsZero()
	if hasTimes && folder.ModTime.Sub(ancestor.ModTime).Abs() > tolerance {
		return true
	}
	const compared = filemode.Owner | filemode.Others // the group's bits may or may not be an ACL's mask
	return isRealMode(r.source.URL, folder.Mode) && isRealMode(u, ancestor.Mode) && folder.Mode&compared != ancestor.Mode&compared
}

// isRealMode is false for permissions that a server, or Windows, may have made up.
func isRealMode(u *uri.URL, mode fs.FileMode) bool {
	if filemode.AreExact(u) {
		return runtime.GOOS != "windows"
	}
	return mode.Perm() != 0 && filemode.IsPrivate(mode)
}
