package ftp

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/schemes"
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
	mode := u.place.mode()
	if created.differsInGroup(u.place) {
		mode = filemode.ForOtherGroup(mode)
	}
	isPrivateByDefault := created.isWithin(mode)
	if !isPrivateByDefault && !s.shield(name, mode) {
		return errExposed(s, u.place.mode())
	}
	refused, err := s.overwrite(name, u.req.Body)
	switch {
	case refused && !isPrivateByDefault:
		return errExposed(s, u.place.mode())
	case refused && s.remove(name) == nil:
		err = s.store(name, u.req.Body)
	}
	if err == nil {
		s.chmod(name, mode)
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

func errExposed(s *session, old fs.FileMode) error {
	if s.control.err != nil {
		return s.control.err
	}
	return &schemes.StatusError{
		Kind:    fs.ErrPermission,
		Message: fmt.Sprintf("the file is private (mode %03o), and the server would let others read its replacement", old),
	}
}

// storePrivateCopy makes a new file private as early as the server allows.
func (u *upload) storePrivateCopy(s *session, name string) error {
	var err error
	if s.mayChmod(name) {
		err = s.storeShielded(name, u.req.Body)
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

func (s *session) storeShielded(name string, source io.Reader) error {
	if err := s.store(name, strings.NewReader("")); err != nil {
		return err
	}
	s.chmod(name, filemode.Private)
	refused, err := s.overwrite(name, source)
	if refused && s.remove(name) == nil {
		return s.store(name, source)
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
		s.pool.env.Logger.WarnContext(s.ctx, "the source is private, but the server sets no modes", "url", s.url.Redacted())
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
