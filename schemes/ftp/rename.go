package ftp

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// deniesRenaming asks, and renames nothing. A drop box refuses before it looks
// for the file, so it is found out before a file is left there.
func (s *session) deniesRenaming(name string) bool {
	r, err := s.control.ask("RNFR " + name)
	if r.code/100 == 3 {
		s.control.tell("NOOP") // any other command calls the renaming off
	}
	if err != nil || r.code/100 != 5 || r.saysMissing() {
		return false
	}
	return r.mentions("denied", "not permitted", "not allowed", "privilege") || errors.Is(r.refusal("RNFR"), errors.ErrUnsupported)
}

// replace gives a temporary file its name, which is in the same folder.
func (s *session) replace(temporary, name string, p place) error {
	err := s.rename(temporary, name)
	if !p.exists || !isRefusal(err) || !strings.HasPrefix(s.control.command, "RNTO") {
		return err
	}
	// IIS will not rename onto an existing file.
	aside := sibling(temporary, "old-"+path.Base(temporary))
	asidePath := sibling(p.path, path.Base(aside))
	if asideErr := s.rename(name, aside); isRefusal(asideErr) {
		return err
	} else if asideErr != nil {
		return s.mislaid(asidePath, asideErr)
	}
	if err = s.rename(temporary, name); err != nil {
		if s.rename(aside, name) != nil {
			return s.mislaid(asidePath, err)
		}
		return err
	}
	if s.remove(aside) != nil { // the upload itself has succeeded
		s.pool.env.Logger.Warn("the old file could not be removed, and is now "+s.control.hide(asidePath), "url", s.url.Redacted())
	}
	return nil
}

// mislaid warns too, since the error of a call that is cancelled or repeated is not shown.
func (s *session) mislaid(aside string, err error) error {
	notice := "the old file may now be " + s.control.hide(aside)
	s.pool.env.Logger.Warn(notice, "url", s.url.Redacted())
	return fmt.Errorf("%w; %s", err, notice)
}

func (s *session) rename(from, to string) error {
	return s.call(func() error { return s.conn.Rename(from, to) })
}

func (s *session) remove(name string) error {
	return s.call(func() error { return s.conn.Delete(name) })
}
