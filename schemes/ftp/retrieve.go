package ftp

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/schemes"
)

// describe asks for a file's size and time, and sends the next commands in the
// same write. A server may refuse either, or answer with nonsense.
func (s *session) describe(t target, next ...string) (schemes.Info, error) {
	s.control.sendAhead(append([]string{"SIZE " + t.path, "MDTM " + t.path}, next...)...)
	info := schemes.Info{Name: t.name(), MediaType: mediaType(t.path)}
	sizeErr := s.call(func() (err error) {
		info.Size, err = s.conn.FileSize(t.path)
		return err
	})
	// The library asks for a time only if FEAT lists MDTM, which many omit.
	r, err := s.control.ask("MDTM " + t.path)
	if r.code == 213 {
		info.ModTime, _ = ftplist.ParseTime(r.lastLine())
	}
	if sizeErr != nil || info.Size < 0 || t.ascii {
		info.Size = -1
	}
	info.Ranges = !t.ascii && !s.account.quirks.noREST.Load()
	return info, err
}

// retrieve starts sending a file, from offset if the server can.
func (s *session) retrieve(t target, offset int64) (*schemes.Response, error) {
	command := "RETR " + t.path
	info, err := s.describe(t, s.passive(command)...)
	if err != nil {
		return nil, err
	}
	if t.ascii {
		s.spent = true
		if err := s.call(func() error { return s.conn.Type("A") }); err != nil {
			return nil, err
		}
	}
	// Past the end, vsftpd reports an empty success.
	if !info.Ranges || info.Size >= 0 && offset > info.Size {
		offset = 0
	}
	err = s.startReading(command, t.path, offset)
	if offset > 0 && err != nil {
		// A REST that RETR did not use up would shift the next file.
		s.spent = !strings.HasPrefix(s.control.command, "REST")
		if !s.spent && isRefusal(err) && !fault.IsTransient(err) {
			info.Ranges, offset = false, 0
			err = s.startReading(command, t.path, 0)
		}
	}
	if err != nil {
		return nil, s.explainRefusal(t, info, offset, err)
	}
	return &schemes.Response{Info: info, Offset: offset}, nil
}

// explainRefusal tells apart what servers all answer with 550.
func (s *session) explainRefusal(t target, info schemes.Info, offset int64, err error) error {
	refusal, ok := err.(*schemes.StatusError) //nolint:errorlint // a wrapped one is transient
	switch {
	case !ok || s.control.command != "RETR "+t.path:
	case offset > 0 && refusal.Code != 550:
		return &schemes.StatusError{Code: refusal.Code, Message: refusal.Message, Kind: errors.ErrUnsupported}
	case s.enter(t.path) == nil:
		return schemes.ErrIsDir
	case info.Size >= 0 && refusal.Code == 550 && !strings.Contains(strings.ToLower(refusal.Message), "no such"):
		refusal.Kind = fs.ErrPermission
	}
	return err
}
