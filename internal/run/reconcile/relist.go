package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// This file lists the target again, to see which new names it has stored as they were spelled.

// relist returns the entries of those files that the target now lists, on each level as they are spelled.
func (n *nameCheck) relist() (map[string]*schemes.Info, error) {
	var paths [][]string
	for _, f := range n.waiting {
		paths = append(paths, f.path)
	}
	for _, a := range n.added {
		paths = append(paths, a.path)
	}
	sought := n.namesToSeek(paths)
	byDepth := map[int][]*soughtNames{}
	for _, s := range sought {
		byDepth[len(s.folder)] = append(byDepth[len(s.folder)], s)
	}
	var failures collector[error]
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		run.Each(n.runner, byDepth[depth], func(s *soughtNames) {
			if s.isNew && !sought[strings.Join(parentOf(s.folder), "/")].folders[s.folder[depth-1]] {
				return // the folder itself has another name
			}
			err := walk.EachEntry(n.ctx, n.target.Lister(), n.target.FolderURL(s.folder), s.note)
			failures.add(errorIf(!errors.Is(err, fs.ErrNotExist), err))
		})
	}
	listed := map[string]*schemes.Info{}
	for _, path := range paths {
		if info := sought[strings.Join(parentOf(path), "/")].files[path[len(path)-1]]; info != nil {
			listed[strings.Join(path, "/")] = info
		}
	}
	return listed, cmp.Or(append(failures.take(), n.ctx.Err())...)
}

// soughtNames are those that one folder's listing is searched for. A file is nil, and a folder false, until it is found.
type soughtNames struct {
	folder []string
	// isNew says that the folder is not in the index.
	isNew   bool
	files   map[string]*schemes.Info
	folders map[string]bool
}

func (s *soughtNames) note(e schemes.Info) {
	if _, isSought := s.files[e.Name]; isSought && !e.Mode.IsDir() {
		s.files[e.Name] = &schemes.Info{Size: e.Size, ModTime: e.ModTime, Version: e.Version, Digest: e.Digest, Approximate: e.Approximate}
	}
	if _, isSought := s.folders[e.Name]; isSought && e.Mode.IsDir() {
		s.folders[e.Name] = true
	}
}

// namesToSeek returns the files at paths, and the folders above them that are new, by the folder that each is in.
func (n *nameCheck) namesToSeek(paths [][]string) map[string]*soughtNames {
	sought := map[string]*soughtNames{}
	in := func(folder []string) *soughtNames {
		key := strings.Join(folder, "/")
		if sought[key] == nil {
			sought[key] = &soughtNames{folder: folder, files: map[string]*schemes.Info{}, folders: map[string]bool{}}
			sought[key].isNew = len(folder) > 0 && n.index.find(folder, aFolder).record == nil
		}
		return sought[key]
	}
	for _, path := range paths {
		in(parentOf(path)).files[path[len(path)-1]] = nil
		for folder := parentOf(path); in(folder).isNew; folder = parentOf(folder) {
			in(parentOf(folder)).folders[folder[len(folder)-1]] = false
		}
	}
	return sought
}
