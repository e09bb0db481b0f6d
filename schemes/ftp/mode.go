package ftp

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
)

const (
	privateMode  = 0o600
	readByOthers = 0o044
)

// storeSuccessor stores the file that is to take a place, with the mode of the
// one that is there, as far as the server allows.
func (s *session) storeSuccessor(name string, source io.Reader, p place) error {
	mode := p.mode()
	private := mode != 0 && mode&readByOthers != readByOthers
	var err error
	if private {
		err = s.storePrivately(name, source)
	} else {
		err = s.store(name, source)
	}
	if err != nil || mode == 0 {
		return err
	}
	if !s.chmod(name, mode) && private {
		s.warnOfMode()
	}
	return nil
}

// storePrivately sets the mode on an empty file, and then overwrites that,
// since no command can be given during a transfer.
func (s *session) storePrivately(name string, source io.Reader) error {
	if err := s.store(name, strings.NewReader("")); err != nil {
		return err
	}
	shielded := s.chmod(name, privateMode)
	body := &countingReader{Reader: source, session: s}
	err := s.store(name, body)
	if body.began || !isRefusal(err) || s.remove(name) != nil {
		return err
	}
	// The server allows no overwriting.
	if shielded {
		s.warnOfMode()
	}
	return s.store(name, source)
}

func (s *session) chmod(name string, mode fs.FileMode) bool {
	r, _ := s.control.ask(fmt.Sprintf("SITE CHMOD %03o %s", mode, name)) // a lost connection shows at the next command
	return r.code/100 == 2 && r.code != 202                              // 202 is "not implemented"
}

func (s *session) warnOfMode() {
	if s.control.err == nil {
		s.pool.env.Logger.WarnContext(s.ctx, "the old file was private, but the server stores the new one with its default mode", "url", s.url.Redacted())
	}
}
