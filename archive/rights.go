package archive

import (
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/disk/inherit"
)

// Everything here is best effort, since some file systems keep no modes or owners.

// The rights that the owner needs while a file or folder is being filled.
const fillFile, fillFolder = 0o600, 0o700

// narrow takes away the permissions that are not allowed. It adds none, so the
// umask, which applied when the file was made, still holds.
func (s *stage) narrow(path string, allowed fs.FileMode) {
	info, err := s.root.Lstat(path)
	if err == nil && info.Mode().Perm()&^allowed != 0 {
		_ = s.root.Chmod(path, info.Mode()&(allowed|fs.ModeSetgid))
	}
}

// succeed readies a staged file to replace old, while the stage still hides it.
// It gets old's owner, and no right to read or write that old did not give.
func (s *stage) succeed(path string, old fs.FileInfo) {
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
	if filekind.IsFile(old) {
		inherit.From(old, file)
		s.limitInheritance(file, staged.Mode())
	}
	if !filekind.IsFile(old) || s.mode != 0 {
		_ = file.Chmod(staged.Mode())
	}
	_ = file.Sync()
}

// limitInheritance lets a member of a tree have its own mode, within the
// inherited one. Whoever may read it may also run it, if it is now a program.
func (s *stage) limitInheritance(file *os.File, own fs.FileMode) {
	info, err := file.Stat()
	if err != nil || s.keepsModes {
		return
	}
	inherited := info.Mode().Perm()
	mayRun := inherited & 0o444 >> 2
	_ = file.Chmod(own & (inherited | mayRun))
}
