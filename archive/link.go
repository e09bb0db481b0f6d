package archive

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/fault"
)

func (s *stage) addHardLink(name string, m *member) error {
	target, err := m.target()
	if err != nil {
		return err
	}
	original, err := s.localName(target)
	if err != nil || original == name {
		return err
	}
	if target, isLink := s.links[original]; isLink {
		s.links[name] = target
		return nil
	}
	if info, err := s.root.Lstat(s.path(original)); err != nil || !info.Mode().IsRegular() {
		return fault.New(fetch.ErrBlocked, "the member %s is a link to %s, which is not among the files", m.name, target)
	}
	return s.replacing(name, func(path string) error { return s.root.Link(s.path(original), path) })
}

func (s *stage) makeLinks() error {
	for _, name := range slices.Sorted(maps.Keys(s.links)) {
		target := s.links[name]
		if !s.staysInside(name, target) {
			return errEscapes(name, target)
		}
		// In the target, a folder on the way may be a link, and ".." would follow it.
		if strings.Contains(target, "/..") {
			target = path.Clean(target)
		}
		if err := s.replacing(name, func(path string) error { return s.root.Symlink(filepath.FromSlash(target), path) }); err != nil {
			return err
		}
	}
	return nil
}

// staysInside lets ".." leave only a real folder, since past a link it could be anywhere.
func (s *stage) staysInside(name, target string) bool {
	if target == "" || len(target) > maxPath || isAbsolute(target) || strings.ContainsAny(target, "\\\x00") {
		return false
	}
	at := path.Dir(name)
	for step := range strings.SplitSeq(target, "/") {
		if _, isFolder := s.folders[at]; step == ".." && (at == "." || !isFolder) {
			return false
		}
		at = path.Join(at, step)
	}
	return true
}

// checkMovedLinks refuses the links that climb from within a folder that is a
// link in the target, and so at an unknown depth.
func (s *stage) checkMovedLinks(folder string) error {
	return fs.WalkDir(s.root.FS(), path.Join(s.name, folder), func(staged string, _ fs.DirEntry, err error) error {
		link := strings.TrimPrefix(staged, s.name+"/")
		if target := s.links[link]; strings.Contains(target, "..") {
			return errEscapes(link, target)
		}
		return fault.Local(err)
	})
}

func errEscapes(name, target string) error {
	return fault.New(fetch.ErrBlocked, "the link %s -> %s could lead outside the folder", name, target)
}
