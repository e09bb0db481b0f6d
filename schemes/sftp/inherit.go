package sftp

import (
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/filemode"
)

// makeReplacementPrivate makes the replacement of old private, before it has any content. Where
// modes cannot be set, it must be as private as old already.
func (s *session) makeReplacementPrivate(file *sftp.File, old fs.FileInfo) error {
	if !hasMode(old) {
		return nil
	}
	err := s.chmod(file, filemode.Private)
	if isLost(err) {
		return err
	}
	if !filemode.IsPrivate(old.Mode()) {
		return nil
	}
	// Some servers report success, and change nothing. A lost connection shows at the first write.
	created, _ := s.statOpenFile(file)
	if created == nil {
		return nil
	}
	allowed := old.Mode()
	if attributes(created).GID != attributes(old).GID {
		allowed = filemode.ForOtherGroup(allowed)
	}
	if filemode.Exposes(created.Mode(), allowed) {
		refusal := filemode.ReplacementError(old.Mode(), filemode.NoModes)
		return reject(fs.ErrPermission, refusal.Error())
	}
	return nil
}

// inherit gives file the owner, group and permissions of old, as far as the
// server allows.
func (s *session) inherit(file *sftp.File, old fs.FileInfo) {
	if !hasMode(old) {
		return
	}
	mode := old.Mode().Perm()
	if !s.takeOwner(file, attributes(old)) {
		mode = filemode.ForOtherGroup(mode)
	}
	_ = s.chmod(file, mode)
}

// takeOwner gives file the owner and group of old if it can, and reports whether it has that group.
// It uses only the handle, as whoever owns the folder could swap the name.
func (s *session) takeOwner(file *sftp.File, old *sftp.FileStat) bool {
	stat, err := s.statOpenFile(file)
	if err != nil {
		return file.Chown(int(old.UID), int(old.GID)) == nil
	}
	now := attributes(stat)
	isSame := now.UID == old.UID && now.GID == old.GID
	if isSame || file.Chown(int(old.UID), int(old.GID)) == nil {
		return true
	}
	return now.GID == old.GID || file.Chown(int(now.UID), int(old.GID)) == nil
}

func (s *session) chmod(file *sftp.File, mode fs.FileMode) error {
	err := file.Chmod(mode)
	if isRefusal(err) {
		return s.client.Chmod(file.Name(), mode)
	}
	return err
}
