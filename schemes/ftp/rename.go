package ftp

import (
	"errors"
	"strings"
)

// deniesRenaming asks, and renames nothing. A drop box refuses before it looks
// for the file, so it is found out before a file is left there.
func (s *session) deniesRenaming(name string) bool {
	r, err := s.control.ask("RNFR " + name)
	if r.code/100 == 3 {
		s.control.tell("NOOP") // any other command calls the renaming off
	}
	return err == nil && r.forbids("RNFR")
}

// forbids reports a refusal of the command itself, whatever file it names.
func (r reply) forbids(verb string) bool {
	if r.code/100 != 5 || r.saysMissing() {
		return false
	}
	return r.mentions("denied", "not permitted", "not allowed", "privilege") || errors.Is(r.refusal(verb), errors.ErrUnsupported)
}

func (s *session) refusedNewName(err error) bool {
	return isRefusal(err) && strings.HasPrefix(s.control.command, "RNTO")
}

func (s *session) rename(from, to string) error {
	return s.commit(func() error { return s.conn.Rename(from, to) })
}
