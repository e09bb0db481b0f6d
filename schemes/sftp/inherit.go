package sftp

import (
	"fmt"
	"io/fs"

	"github.com/pkg/sftp"
)

const (
	privateMode  = 0o600
	groupBits    = 0o070
	readByOthers = 0o044
)

// hasMode reports whether there is an old file, and its server told its mode.
func hasMode(old fs.FileInfo) bool { return old != nil && attributes(old).Mode != 0 }

// shield makes the successor of old private, before it has any content. Where
// modes cannot be set, it must be as private as old already.
func (s *session) shield(file *sftp.File, old fs.FileInfo) error {
	if !hasMode(old) {
		return nil
	}
	err := s.chmod(file, privateMode)
	if !isRefusal(err) {
		return err
	}
	created, _ := s.look(file) // a lost connection shows at the first write
	if created != nil && created.Mode()&^old.Mode()&readByOthers != 0 {
		return reject(fs.ErrPermission, fmt.Sprintf("the file is private (mode %03o), and the server would let others read its replacement", old.Mode().Perm()))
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
		// The rights of one group must not pass to another, which gets everyone's.
		mode = mode&^groupBits | mode<<3&groupBits
	}
	_ = s.chmod(file, mode)
}

// takeOwner reports whether file has old's group, as far as the server tells.
// It goes by the handle alone, as whoever owns the folder could swap the name.
func (s *session) takeOwner(file *sftp.File, old *sftp.FileStat) bool {
	stat, err := s.look(file)
	if err != nil {
		return true
	}
	now := attributes(stat)
	if now.UID == old.UID && now.GID == old.GID || file.Chown(int(old.UID), int(old.GID)) == nil {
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
