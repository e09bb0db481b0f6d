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
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// folderSearch looks among the source's folders for the suffixes of the target's path. Were the target inside the source, it would be at one of them.
type folderSearch struct{ *syncer }

// find returns those of paths that the source has as folders, in its own spelling. The paths
// come from the target, so a server is asked only about names that it has listed itself.
func (s folderSearch) find(paths [][]string) (found [][]string, err error) {
	if !s.source.IsLocal() {
		return s.findListedFolders(nil, nil, paths)
	}
	for _, path := range paths {
		if s.source.HasFolder(s.ctx, path) {
			found = append(found, path)
		} else if err := s.checkLocalPathIsOpen(path); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// checkLocalPathIsOpen fails if a folder on the way to path cannot be entered, and may hold the target.
func (s folderSearch) checkLocalPathIsOpen(path []string) error {
	for depth := 1; depth < len(path); depth++ {
		switch _, err := os.Stat(s.source.LocalPath(path[:depth+1])); {
		case errors.Is(err, fs.ErrPermission):
			return s.checkNotAboveTarget(path[:depth], nil, [][]string{path[depth:]}, err)
		case err != nil:
			return nil
		}
	}
	return nil
}

// findListedFolders looks for paths below folder, whose entry is listed. It reads only the
// first page of a listing, since all writes wait for it; [overlapCheck.sample] sees the later ones.
func (s folderSearch) findListedFolders(folder []string, listed *schemes.Info, paths [][]string) (found [][]string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	page, err := s.source.Remote.List(s.ctx, s.source.FolderURL(folder), false)
	if err != nil {
		return nil, s.checkNotAboveTarget(folder, listed, paths, err)
	}
	if page.Incomplete != nil && folder != nil {
		if err := s.checkNotAboveTarget(folder, listed, paths, page.Incomplete); err != nil {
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
			case entry.Mode.IsDir(), s.source.HasFolder(s.ctx, below), describeFolder(s.ctx, s.source, below) != nil:
				found = append(found, below)
			}
		}
		more, err := s.findListedFolders(below, &entry, deeper)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// checkNotAboveTarget is for a folder of the source that cannot be searched for paths, as cause says. It fails
// unless that folder differs from each one that is so far above the target. listed is its entry, or nil.
func (s folderSearch) checkNotAboveTarget(folder []string, listed *schemes.Info, paths [][]string, cause error) error {
	if folder == nil {
		return errorIf(!errors.Is(cause, fs.ErrNotExist), cause)
	}
	if listed == nil || !listed.Mode.IsDir() {
		listed = describeFolder(s.ctx, s.source, folder)
	}
	switch {
	case listed == nil: // a symlink to a file, or to nothing
		return errorIf(fault.IsTransient(cause), cause)
	case s.target.IsStore() && !s.source.IsStore(): // a bucket has no folders to compare
		return nil
	}
	for _, path := range paths {
		if !s.differsFromAncestor(*listed, len(path)) {
			return fault.New(fault.ErrBlocked, "the source and the target may overlap in the source's folder %q, which cannot be searched: %v",
				strings.Join(folder, "/"), fault.Cause(cause))
		}
	}
	return nil
}

// describeFolder follows a symlink. It returns nil unless the side shows a folder at path.
func describeFolder(ctx context.Context, s *transfer.Folder, path []string) *schemes.Info {
	info, err := s.Remote.Stat(ctx, s.URL.Join(path...))
	if err != nil || !info.Mode.IsDir() {
		return nil
	}
	return &info
}

// differsFromAncestor reports that a folder of the source has another time or mode than the one that many levels above the target.
func (s folderSearch) differsFromAncestor(folder schemes.Info, levels int) bool {
	u, err := s.target.FolderURL(nil).Resolve(strings.Repeat("../", levels))
	if err != nil {
		return false
	}
	ancestor, err := s.target.Remote.Stat(s.ctx, u)
	if err != nil {
		return false
	}
	tolerance := time.Minute // the folder may be in use
	if !filemode.AreExact(s.source.URL) || !filemode.AreExact(u) {
		tolerance = 48 * time.Hour // a listing may give just a date, in any zone
	}
	hasTimes := !folder.ModTime.IsZero() && !ancestor.ModTime.IsZero()
	if hasTimes && folder.ModTime.Sub(ancestor.ModTime).Abs() > tolerance {
		return true
	}
	const compared = filemode.Owner | filemode.Others // the group's bits may or may not be an ACL's mask
	hasModes := isRealMode(s.source.URL, folder.Mode) && isRealMode(u, ancestor.Mode)
	return hasModes && folder.Mode&compared != ancestor.Mode&compared
}

// isRealMode is false for permissions that a server, or Windows, may have made up.
func isRealMode(u *uri.URL, mode fs.FileMode) bool {
	if filemode.AreExact(u) {
		return runtime.GOOS != "windows"
	}
	return mode.Perm() != 0 && filemode.IsPrivate(mode)
}
