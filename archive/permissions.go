package archive

import (
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/disk/inherit"
)

// Everything here is best effort, since some file systems keep no modes or owners.

// The permissions that the owner needs while a file or folder is being filled.
const fillFile, fillFolder = 0o600, 0o700

// narrow takes away the permissions that are not allowed. It adds none, so the
// umask, which applied when the file was made, still holds.
func (s *stage) narrow(path string, allowed fs.FileMode) {
	info, err := s.root.Lstat(path)
	if err == nil && info.Mode().Perm()&^allowed != 0 {
		_ = s.root.Chmod(path, info.Mode()&(allowed|fs.ModeSetgid))
	}
}

// prepareReplacement gives the staged file at path the owner and ACL of old, which is at
// name, and no permission to read or write that old did not give. It also flushes it.
func (s *stage) prepareReplacement(path, name string, old fs.FileInfo) {
	staged, err := s.root.Lstat(path)
	if err != nil || !filekind.IsFile(staged) {
		return
	}
	_ = s.root.Chmod(path, fillFile) // its own mode may forbid opening it
	file, err := s.root.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	mode := staged.Mode()
	if filekind.IsFile(old) {
		mode = s.modeOfReplacement(mode, inherit.From(old, s.target.Join(name), file))
	}
	_ = file.Chmod(mode)
	_ = file.Sync()
}

// modeOfReplacement returns the mode of a file that replaces another. An extracted member keeps its
// own mode, within the inherited one. If it is now a program, whoever may read it may also run it.
func (s *stage) modeOfReplacement(own, inherited fs.FileMode) fs.FileMode {
	switch {
	case s.saving.Mode != 0:
		return own
	case s.keepsModes:
		return inherited
	}
	mayRun := inherited & 0o444 >> 2
	return own & (inherited | mayRun)
}
