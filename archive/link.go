package archive

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

func (s *stage) addLink(name string, m *member) error {
	target, err := m.target()
	if err != nil {
		return err
	}
	if target == "" || len(target) > maxPath || isAbsolute(target) || strings.ContainsAny(target, "\\\x00") {
		return errEscapes(name, target)
	}
	return s.noteLink(name, m, s.localTarget(target))
}

// localTarget escapes a link's target as the names of members are, so that it finds them.
func (s *stage) localTarget(target string) string {
	steps := strings.Split(target, "/")
	for i, step := range steps {
		if step != "" && step != "." && step != ".." {
			steps[i] = s.escape(step)
		}
	}
	return strings.Join(steps, "/")
}

func (s *stage) noteLink(name string, m *member, target string) error {
	if err := s.claim(name, m); err != nil {
		return err
	}
	s.links[name] = target
	return s.remember(target)
}

func (s *stage) addHardLink(name string, m *member) error {
	target, err := m.target()
	if err != nil {
		return err
	}
	original, err := s.localName(target)
	if err != nil {
		return err
	}
	// Stripping or escaping may have given the target's name to another member.
	if holder, staged := s.claims[original]; !staged || !samePath(holder.name, target) {
		return fault.New(fetch.ErrBlocked, "the member %s is a link to %s, which is not among the files", m.name, target)
	}
	if original == name && m.linksToItself() {
		return nil
	}
	if target, isLink := s.links[original]; isLink {
		return s.noteLink(name, m, target)
	}
	if err := s.claim(name, m); err != nil {
		return err
	}
	return s.creationError(name, s.root.Link(s.path(original), s.path(name)))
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
		if err := s.root.Symlink(filepath.FromSlash(target), s.path(name)); err != nil {
			return s.creationError(name, err)
		}
	}
	return nil
}

// staysInside lets ".." leave only a real folder, since past a link it could be anywhere.
func (s *stage) staysInside(name, target string) bool {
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
	for _, name := range slices.Sorted(maps.Keys(s.links)) {
		if target := s.links[name]; strings.HasPrefix(name, folder+"/") && strings.Contains(target, "..") {
			return errEscapes(name, target)
		}
	}
	return nil
}

func errEscapes(name, target string) error {
	return fault.New(fetch.ErrBlocked, "the link %s -> %s could lead outside the folder", name, target)
}
