package ftp

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/filemode"
)

// usualUmask stands in for the server's, which FTP does not tell.
const usualUmask = 0o022

// storeTemporary stores the file that is to take the upload's place. It gets the mode of the
// file that is there or, with none, that of a private source.
func (u *upload) storeTemporary(s *session, name string) error {
	old := u.place.mode()
	switch {
	case old != 0 && filemode.IsPrivate(old):
		return u.storePrivateReplacement(s, name)
	case !u.place.exists && isPrivate(u.req.Source.Mode):
		return u.storePrivateCopy(s, name)
	}
	err := s.store(name, u.req.Body)
	if err == nil && old != 0 {
		s.chmod(name, old)
	}
	return err
}

// isPrivate is false for permissions that are unknown.
func isPrivate(mode fs.FileMode) bool { return mode.Perm() != 0 && filemode.IsPrivate(mode) }

// storePrivateReplacement sends nothing unless the new file is as private as the old one. It sets
// the mode on an empty file and then overwrites that, since no command can be given during a transfer.
func (u *upload) storePrivateReplacement(s *session, name string) error {
	if err := s.store(name, strings.NewReader("")); err != nil {
		return err
	}
	created, err := s.inspectCreated(name)
	if err != nil {
		return err
	}
	mode := u.replacementMode(created)
	isPrivateByDefault := created.isWithin(mode)
	if !isPrivateByDefault && !s.shield(name, mode) {
		return u.errExposed(s, filemode.NoModes)
	}
	refused, err := s.overwrite(name, u.req.Body)
	switch {
	case refused && !isPrivateByDefault:
		return u.storeReplacementByFolder(s, name)
	case refused && s.remove(name) == nil:
		err = s.store(name, u.req.Body)
	}
	if err == nil {
		s.chmod(name, mode)
	}
	return err
}

func (u *upload) replacementMode(created place) fs.FileMode {
	if created.differsInGroup(u.place) {
		return filemode.ForOtherGroup(u.place.mode())
	}
	return u.place.mode()
}

// storeReplacementByFolder asks for the group again, since a file may get another one there.
func (u *upload) storeReplacementByFolder(s *session, name string) error {
	refused, err := u.storeByPrivateFolder(s, name)
	if refused {
		return u.errExposed(s, filemode.NoOverwriting)
	}
	if err != nil {
		return err
	}
	created, err := s.inspectCreated(name)
	if err == nil {
		s.chmod(name, u.replacementMode(created))
	}
	return err
}

// shield makes a file private, and reports that it is now no more readable than allowed.
func (s *session) shield(name string, allowed fs.FileMode) bool {
	if !s.chmod(name, filemode.Private) {
		return false
	}
	now, err := s.inspectCreated(name) // some servers report success, and change nothing
	return err == nil && (now.mode() == 0 || now.isWithin(allowed))
}

// inspectCreated learns the mode and group of a file in the session's reach, and stays in the same folder.
func (s *session) inspectCreated(name string) (p place, err error) {
	p.path = name
	_, err = s.askAbout(&p, s.inspecting(name))
	if err == nil && !p.isKnown() && !hasFolder(name) {
		err = s.inspectFolder(&p, strings.TrimPrefix(name, "./"))
	}
	return p, err
}

// isWithin reports that the file is known to be no more readable than allowed.
func (p place) isWithin(allowed fs.FileMode) bool {
	return p.mode() != 0 && !filemode.Exposes(p.mode(), allowed)
}

func (u *upload) errExposed(s *session, obstacle filemode.Obstacle) error {
	if s.control.err != nil {
		return s.control.err
	}
	return filemode.ReplacementError(u.place.mode(), obstacle)
}

// storePrivateCopy makes a new file private as early as the server allows.
func (u *upload) storePrivateCopy(s *session, name string) error {
	var err error
	if s.mayChmod(name) {
		err = u.storeShielded(s, name)
	} else {
		err = s.store(name, u.req.Body)
	}
	if err == nil {
		u.restrict(s, name)
	}
	return err
}

// mayChmod asks about a file that does not exist yet, so that a drop box is sent no empty one in vain.
func (s *session) mayChmod(absent string) bool {
	return s.chmod(absent, filemode.Private) || s.control.last.code/100 != 2 && !s.control.last.forbids("SITE")
}

func (u *upload) storeShielded(s *session, name string) error {
	if err := s.store(name, strings.NewReader("")); err != nil {
		return err
	}
	setsModes := s.chmod(name, filemode.Private)
	refused, err := s.overwrite(name, u.req.Body)
	if refused && setsModes {
		refused, err = u.storeByPrivateFolder(s, name)
	}
	if refused {
		_ = s.remove(name) // if it stays, the server refuses again
		return s.store(name, u.req.Body)
	}
	return err
}

// restrict gives a new file that has been stored the mode of its source, if that is private.
func (u *upload) restrict(s *session, name string) {
	mode := u.req.Source.Mode.Perm()
	if !isPrivate(mode) || s.chmod(name, mode&^usualUmask) {
		return
	}
	if stored, err := s.inspectCreated(name); err == nil && filemode.Exposes(stored.mode(), mode) {
		filemode.WarnExposed(s.ctx, s.pool.env.Logger, s.url)
	}
}

// overwrite is store for a file that exists. refused says that the server would take no byte.
func (s *session) overwrite(name string, source io.Reader) (refused bool, err error) {
	body := &countingReader{Reader: source, session: s}
	err = s.store(name, body)
	return !body.began && isFirmRefusal(err), err
}

func (s *session) chmod(name string, mode fs.FileMode) bool {
	r, _ := s.control.ask(fmt.Sprintf("SITE CHMOD %03o %s", mode, name)) // a lost connection shows at the next command
	return r.code/100 == 2 && r.code != 202                              // 202 is "not implemented"
}
