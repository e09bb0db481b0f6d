package ftp

import (
	"path"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/tempname"
)

// This file serves a server that sets modes but overwrites nothing, as proftpd does by default. A file can
// be made private there only after its transfer, so it spends that time in a folder that nobody else can enter.

// setgid lets a folder go on passing its group to new files.
const setgid = 0o2000

// storeByPrivateFolder replaces the empty file at name with a private one that has the upload's bytes. refused
// says that the server does not allow that. No byte has been read then, and the empty file may have gone.
func (u *upload) storeByPrivateFolder(s *session, name string) (refused bool, err error) {
	folder := sibling(name, tempname.New())
	inside := folder + "/" + path.Base(name)
	if !s.makeFolder(folder) {
		return true, nil
	}
	u.privateFolder = path.Base(folder)
	isPrivate := s.chmod(folder, setgid|filemode.Owner) || s.chmod(folder, filemode.Owner)
	isUsable := isPrivate && s.moveIntoFolder(name, inside)
	refused = !isUsable || s.remove(inside) != nil
	if !refused {
		refused, err = s.overwrite(inside, u.req.Body)
	}
	if !refused && err == nil {
		err = u.moveOutOfFolder(s, inside, name)
	}
	if refused || err == nil { // after a failure, the session may be of no use
		u.removePrivateFolder(s, name)
	}
	return refused, err
}

// moveIntoFolder renames a file into a folder, and reports that it has left its old name. Some servers ignore the folder in a path.
func (s *session) moveIntoFolder(name, inside string) bool {
	if s.rename(name, inside) != nil {
		return false
	}
	left, err := s.describe(target{path: name})
	return err == nil && left.Size < 0
}

func (u *upload) moveOutOfFolder(s *session, inside, name string) error {
	if !s.chmod(inside, filemode.Private) {
		return u.errExposed(s, filemode.NoModes)
	}
	return s.rename(inside, name)
}

// removePrivateFolder removes the private folder beside temporary, and any file of that name in it.
func (u *upload) removePrivateFolder(s *session, temporary string) {
	folder := sibling(temporary, u.privateFolder)
	remove := func() bool { return s.call(func() error { return s.conn.RemoveDir(folder) }) == nil }
	emptyAndRemove := func() bool { return s.remove(folder+"/"+path.Base(temporary)) == nil && remove() }
	if remove() || emptyAndRemove() {
		u.privateFolder = ""
	}
}

// cleanUpPrivateFolder removes the private folder and the temporary file of a failed upload, even if that was cancelled.
func (u *upload) cleanUpPrivateFolder(c cleaner) {
	cancel := c.detach()
	defer cancel()
	_ = c.inFolderOf(c.ctx, sibling(u.target.path, u.tempName), func(s *session, temp string) error {
		_ = s.remove(temp) // it is there only if it never moved in, or has moved out
		u.removePrivateFolder(s, temp)
		return s.control.err
	})
}
