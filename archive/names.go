package archive

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
)

const maxPath = 4096

// localName returns a member's path below the stage, or nothing if it is all stripped.
func (s *stage) localName(name string) (string, error) {
	names := strings.Split(name, "/")
	if isAbsolute(name) || slices.Contains(names, "..") {
		return "", fault.New(fetch.ErrBlocked, "the member %s would be outside the folder", name)
	}
	if len(name) > maxPath {
		return "", fault.New(fetch.ErrTooLarge, "a member's path is over the limit of %d bytes", maxPath)
	}
	// As in GNU tar, a leading "." counts as a name to strip.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	names = slices.DeleteFunc(names[min(s.StripComponents, len(names)):], func(name string) bool { return name == "." })
	for i, name := range names {
		names[i] = s.escape(name)
	}
	// The copy lets go of the header that the name may be part of.
	return strings.Clone(strings.Join(names, "/")), nil
}

// chooseEscape sets s.escape. It tests whether the disk accepts a name that is not
// UTF-8, since some, such as ZFS with utf8only, refuse what their system allows.
func (s *stage) chooseEscape() error {
	trial := s.path(filename.SafeBytes("\xff"))
	if s.root.Mkdir(trial, 0o700) != nil {
		s.escape = filename.Safe
		return nil
	}
	s.escape = filename.SafeBytes
	return fault.Local(s.root.Remove(trial))
}

func isAbsolute(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name[min(1, len(name)):], ":/")
}

// isFinderMetadata reports the tree of attributes that macOS adds to a zip. It
// mirrors the files one level down, so stripping would mix it in with them.
func isFinderMetadata(m *member) bool {
	return strings.HasPrefix(m.name, "__MACOSX/") && (m.mode.IsDir() || strings.HasPrefix(path.Base(m.name), "._"))
}

// claim reserves name for a file or symlink, and removes an earlier version of it.
func (s *stage) claim(name string, m *member) error {
	if _, isFolder := s.folders[name]; isFolder {
		return errConflict(name)
	}
	earlier, taken := s.claims[name]
	if !taken {
		s.claims[name] = m.identity()
		return s.countPathBytes(m.name)
	}
	if !earlier.is(m.identity()) {
		return errCollision(earlier.name, m.name, name)
	}
	if _, isLink := s.links[name]; isLink {
		delete(s.links, name)
		return nil
	}
	if err := s.backlog.wait(); err != nil { // the earlier version may be in it
		return err
	}
	return fault.Local(s.root.Remove(s.path(name)))
}

// countPathBytes counts a path that stays in memory until the end, and fails past the limit.
func (s *stage) countPathBytes(path string) error {
	s.pathBytes += int64(len(path))
	if s.pathBytes > s.src.maxIndex() {
		return fault.New(fetch.ErrTooLarge, "the members' paths are over the limit of %d bytes in all", s.src.maxIndex())
	}
	return nil
}

// creationError explains the failure to create a claimed name. If that exists,
// the disk takes it for another, by its case or its Unicode form.
func (s *stage) creationError(name string, err error) error {
	if !errors.Is(err, fs.ErrExist) {
		return fault.Local(err)
	}
	if s.isFolder(name) {
		return errConflict(name)
	}
	for other, earlier := range s.claims {
		if other != name && strings.EqualFold(norm.NFC.String(other), norm.NFC.String(name)) {
			return fault.New(fs.ErrExist, "the members %s and %s have one name on this disk", earlier.name, s.claims[name].name)
		}
	}
	return fault.New(fs.ErrExist, "the member %s and another have one name on this disk", s.claims[name].name)
}

func errConflict(name string) error {
	return fault.New(fetch.ErrBlocked, "the archive has %s both as a folder and as a file or link", name)
}
