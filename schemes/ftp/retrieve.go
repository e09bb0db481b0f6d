package ftp

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/schemes"
)

// description is what SIZE and MDTM say of a file.
type description struct {
	schemes.Info
	// sizeErr is SIZE's refusal, if any.
	sizeErr error
}

// describe asks for a file's size and time, and sends the next commands in the
// same write. A server may refuse either, or answer with nonsense.
func (s *session) describe(t target, next ...string) (description, error) {
	hadEarlyPort := s.hasEarlyPort()
	s.control.sendAhead(append(describing(t), next...)...)
	info, err := s.readDescription(t)
	if hadEarlyPort && s.control.err != nil { // the server may never have answered that EPSV
		s.account.quirks.noEarlyPort.Store(true)
	}
	return info, err
}

// checkCondition looks at a name just before it is replaced or removed, since FTP has no conditional commands.
func (s *session) checkCondition(name string, ifAbsent bool, ifUnchanged *schemes.Info) error {
	if !ifAbsent && ifUnchanged == nil {
		return nil
	}
	now, err := s.describe(target{path: name})
	if err != nil || now.Size < 0 {
		return err
	}
	return version.CheckCondition(ifAbsent, ifUnchanged, now.Info)
}

func describing(t target) []string { return []string{"SIZE " + t.path, "MDTM " + t.path} }

func (s *session) readDescription(t target) (description, error) {
	info := description{Info: schemes.Info{Name: t.name(), MediaType: mediaType(t.path)}}
	info.sizeErr = s.call(func() (err error) {
		info.Size, err = s.conn.FileSize(t.path)
		return err
	})
	var err error
	info.ModTime, err = s.modTime(t.path)
	if info.sizeErr != nil || info.Size < 0 || t.ascii {
		info.Size = -1
	}
	info.Ranges = !t.ascii && !s.account.quirks.noREST.Load()
	return info, err
}

// modTime asks for a file's time by MDTM. It returns the zero time if the server
// gives none, and an error only if the connection is lost.
func (s *session) modTime(name string) (modTime time.Time, err error) {
	r, err := s.control.ask("MDTM " + name)
	if r.code == 213 {
		modTime, _ = ftplist.ParseTime(r.lastLine())
	}
	return modTime, err
}

// find describes a file by whichever name the server takes, and returns that
// name. The size is -1 if there is no such file, or the server will not say.
func (s *session) find(t target) (info description, name string, err error) {
	info.Size = -1
	err = s.reach("SIZE", t.path, func(tried string) (err error) {
		t.path, name = tried, tried
		info, err = s.describe(t)
		if err == nil && isRefusal(info.sizeErr) {
			return info.sizeErr
		}
		return err
	})
	if name != "" && isRefusal(err) {
		err = nil
	}
	return info, name, err
}

func (s *session) stat(t target) (schemes.Info, error) {
	name := t.path
	if !t.folder {
		info, tried, err := s.find(t)
		if err != nil || info.Size >= 0 {
			return info.Info, err
		}
		name = tried
	}
	err := s.enter(name)
	if isRefusal(err) && !t.folder {
		err = errors.ErrUnsupported // only RETR can say that a file is missing
	}
	return schemes.Info{Size: -1, Mode: fs.ModeDir}, err
}

// retrieve starts sending a file, from offset if the server can.
func (s *session) retrieve(t target, offset int64) (*schemes.Response, error) {
	var resp schemes.Response
	var refused bool
	err := s.reach("RETR", t.path, func(name string) (err error) {
		t.path = name
		resp, err = s.startFile(t, offset)
		refused = err != nil && s.control.command == "RETR "+name
		if refused && resp.Offset > 0 {
			s.control.tell(restProbe) // the offset is not to outlast its RETR
		}
		return err
	})
	if refused {
		err = s.explainRefusal(t, resp, err)
	}
	if err != nil {
		return nil, err
	}
	return &resp, nil
}

// startFile says what it asked for, even with an error.
func (s *session) startFile(t target, offset int64) (schemes.Response, error) {
	if s.hasEarlyPort() && offset == 0 && !t.ascii {
		info, err := s.startOnEarlyPort(t)
		return schemes.Response{Info: info.Info}, err
	}
	info, err := s.describe(t, s.passive("RETR "+t.path)...)
	if err == nil && t.ascii {
		s.spent = true
		err = s.call(func() error { return s.conn.Type(ftp.TransferTypeASCII) })
	}
	if err != nil {
		return schemes.Response{}, err
	}
	// Past the end, vsftpd reports an empty success.
	if !info.Ranges || info.Size >= 0 && offset > info.Size {
		offset = 0
	}
	err = s.startRETR(t.path, offset)
	switch {
	case offset == 0 || err == nil:
	case !strings.HasPrefix(s.control.command, "REST"):
		s.spent = true // a REST that RETR did not use up would shift the next file
	case isFirmRefusal(err):
		info.Ranges, offset = false, 0
		err = s.startRETR(t.path, 0)
	}
	return schemes.Response{Info: info.Info, Offset: offset}, err
}

// explainRefusal tells apart the failures of RETR that servers all answer with 550.
func (s *session) explainRefusal(t target, asked schemes.Response, err error) error {
	refusal, ok := err.(*schemes.StatusError) //nolint:errorlint // a wrapped one is transient
	switch {
	case !ok:
	case asked.Offset > 0 && refusal.Code != 550:
		return &schemes.StatusError{Code: refusal.Code, Message: refusal.Message, Kind: errors.ErrUnsupported}
	case s.enter(t.path) == nil:
		return schemes.ErrIsDir
	case asked.Info.Size >= 0 && refusal.Code == 550 && !strings.Contains(strings.ToLower(refusal.Message), "no such"):
		refusal.Kind = fs.ErrPermission
	}
	return err
}
