package archive

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

// linker makes links. Some disks cannot, and each has its own error for that.
type linker interface {
	Link(original, name string) error
	Symlink(target, name string) error
}

func (s *stage) addSymlink(name string, m *member) error {
	target, err := m.target()
	if err != nil {
		return err
	}
	if isPath := target != "" && len(target) <= maxPath && !strings.Contains(target, "\x00"); !isPath {
		return fault.New(fetch.ErrBlocked, "the link %s has a target that is no path", m.name)
	}
	return s.noteSymlink(name, m, target)
}

// localTarget escapes a symlink's target as the names of members are, so that it finds them.
func (s *stage) localTarget(target string) string {
	steps := strings.Split(target, "/")
	for i, step := range steps {
		if isName := step != "" && step != "." && step != ".."; isName {
			steps[i] = s.escape(step)
		}
	}
	return strings.Join(steps, "/")
}

func (s *stage) noteSymlink(name string, m *member, target string) error {
	if err := s.claim(name, m); err != nil {
		return err
	}
	s.links[name] = target
	return s.countPathBytes(target)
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
		return s.noteSymlink(name, m, target)
	}
	if err := s.claim(name, m); err != nil {
		return err
	}
	if err := s.backlog.wait(); err != nil { // the original may be in it
		return err
	}
	if s.linker.Link(s.path(original), s.path(name)) == nil {
		if staged, ok := s.unindexed[original]; ok { // the index goes by names
			s.unindexed[name] = staged
		}
		return nil
	}
	return s.copyFile(original, name) // which fails too, unless the trouble was with links
}

// copyFile stages a copy in place of a hard link. Its bytes count towards the limit, as a link's do not.
func (s *stage) copyFile(original, name string) error {
	from := s.path(original)
	info, err := s.root.Lstat(from)
	if err != nil {
		return fault.Local(err)
	}
	const ownerMayRead = 0o400
	if mode := info.Mode().Perm(); mode&ownerMayRead == 0 {
		_ = s.root.Chmod(from, mode|ownerMayRead) // Open reports a failure
		defer s.narrow(from, mode)
	}
	return s.writeFile(name, &member{size: info.Size(), mode: info.Mode(), modTime: info.ModTime(), open: func() (io.ReadCloser, error) {
		file, err := s.root.Open(from)
		return file, fault.Local(err)
	}})
}

func (s *stage) makeSymlinks() error {
	if err := s.backlog.wait(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.links)) {
		if err := s.makeSymlink(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) makeSymlink(name string) error {
	target := s.localTarget(s.links[name])
	switch isInside := !isAbsolute(s.links[name]) && s.staysInside(name, target); {
	case !isInside && !s.OutsideLinks:
		s.skipSymlink(name)
		return nil
	case !isInside:
		target = s.links[name] // the names out there were not escaped
	case strings.Contains(target, "/.."):
		// In the target, a folder on the way may be a symlink, and ".." would follow it.
		target = path.Clean(target)
	}
	err := s.linker.Symlink(filepath.FromSlash(target), s.path(name))
	if err == nil || errors.Is(err, fs.ErrExist) {
		return s.creationError(name, err)
	}
	return s.skipIfDiskHasNoSymlinks(name, err)
}

// skipIfDiskHasNoSymlinks leaves out a symlink that failed with cause, if the disk takes a file of its name and
// not even the simplest symlink. Otherwise the trouble is another, such as a full disk or a name that is taken.
func (s *stage) skipIfDiskHasNoSymlinks(name string, cause error) error {
	if s.linker.Symlink("x", s.path(name)) == nil {
		return fault.Local(cause)
	}
	file, err := s.root.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fillFile)
	if err != nil {
		return s.creationError(name, err)
	}
	file.Close()
	s.src.logger.WarnContext(s.src.ctx, "left out a link, since symlinks cannot be made on this disk", "link", name, "target", s.links[name])
	delete(s.links, name)
	return fault.Local(s.root.Remove(s.path(name)))
}

// staysInside reports whether the symlink at name leads to a path within the stage. It
// allows ".." only out of a real folder, since past a symlink it could lead anywhere.
func (s *stage) staysInside(name, target string) bool {
	at := path.Dir(name)
	for step := range strings.SplitSeq(target, "/") {
		_, isFolder := s.folders[at]
		mayGoUp := isFolder && at != "."
		if step == ".." && !mayGoUp {
			return false
		}
		at = path.Join(at, step)
	}
	return true
}

// dropMovedLinks removes the staged symlinks below folder whose targets have "..".
// In the target, folder is itself a symlink, so they could lead anywhere.
func (s *stage) dropMovedLinks(folder string) error {
	if s.OutsideLinks {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.links)) {
		climbs := slices.Contains(strings.Split(s.links[name], "/"), "..")
		if !climbs || !strings.HasPrefix(name, folder+"/") {
			continue
		}
		if err := s.root.Remove(s.path(name)); err != nil {
			return fault.Local(err)
		}
		s.skipSymlink(name)
	}
	return nil
}

func (s *stage) skipSymlink(name string) {
	s.src.logger.WarnContext(s.src.ctx, "left out a link that could lead outside the folder", "link", name, "target", s.links[name], "remedy", fault.OutsideLinks)
	delete(s.links, name)
}
