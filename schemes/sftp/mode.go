package sftp

import (
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/filemode"
)

// This file gives a new file or folder the mode of its source. The request that makes
// it asks for that mode, so that the server applies its umask, but some servers ignore it.

// sourceMode returns the source's permissions, or 0 if the mode is left to the server.
func (u *upload) sourceMode() fs.FileMode {
	if mode := u.request.Source.Mode.Perm(); mode != filemode.File {
		return mode
	}
	return 0
}

// creationMode returns the mode to create the file with, or 0 to leave it to the server. A replacement
// gets one that is safe in any group, and is of use even if the server allows no chmod.
func (u *upload) creationMode() fs.FileMode {
	switch old := u.target.old; {
	case hasMode(old):
		return filemode.ForOtherGroup(old.Mode()) | filemode.Private
	case old == nil && u.sourceMode() != 0:
		return u.sourceMode() | filemode.Private
	}
	return 0
}

// makeCopyPrivate makes the copy of a private source private, before it has any content.
func (u *upload) makeCopyPrivate(file *sftp.File) {
	mode := u.sourceMode()
	if mode == 0 || !filemode.IsPrivate(mode) {
		return
	}
	created, _ := u.client.Stat(file.Name()) // a lost connection shows at the first write
	if !hasMode(created) {
		_ = u.chmod(file, filemode.Private)
		return
	}
	if !filemode.Exposes(created.Mode(), mode) {
		return
	}
	_ = u.chmod(file, created.Mode().Perm()&mode|filemode.Private)
	if u.stillExposes(file.Name(), mode) {
		filemode.WarnExposed(u.ctx, u.pool.env.Logger, u.request.URL)
	}
}

// correctFolderMode gives a folder that was just made the wanted mode. It reports that others can read it nevertheless.
func (s *session) correctFolderMode(name string, wanted fs.FileMode) (isExposed bool) {
	made, _ := s.client.Stat(name)
	if made == nil {
		return false
	}
	s.correctMode(name, made, wanted)
	return filemode.Exposes(made.Mode(), wanted) && s.stillExposes(name, wanted)
}

// stillExposes reports that others can read more than allowed after a chmod. Some servers report success, and change nothing.
func (s *session) stillExposes(name string, allowed fs.FileMode) bool {
	now, _ := s.client.Stat(name)
	return now != nil && filemode.Exposes(now.Mode(), allowed)
}

// correctMode gives what was just made the wanted mode, unless that is 0. The
// group and the others get no more than the server's umask has let them have.
func (s *session) correctMode(name string, made fs.FileInfo, wanted fs.FileMode) {
	if wanted == 0 || !hasMode(made) {
		return
	}
	now := made.Mode().Perm()
	mayRun := now & 0o444 >> 2
	if mode := wanted & (filemode.Owner | now | mayRun); mode != now {
		_ = s.client.Chmod(name, mode) // not every server lets it be set
	}
}
