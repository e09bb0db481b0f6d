package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

const (
	// What to ask of a server when opening a file: a new one, or any.
	anyFile = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	newFile = anyFile | os.O_EXCL
)

// create makes a new file, and any folders that it needs. Some gateways refuse to
// be asked for a new one. A refusal that could mean "it exists" stands, unless
// the name is unique.
func (s *session) create(name string, mode fs.FileMode, unique bool) (*sftp.File, error) {
	file, err := s.openFile(name, newFile, mode)
	if errors.Is(err, fs.ErrNotExist) {
		refusal := s.makeFolder(beside(name, ""), 0)
		file, err = s.openFile(name, newFile, mode)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, cmp.Or(refusal, err)
		}
	}
	if isUnsupported(err) || isRefusal(err) && unique {
		return s.openFile(name, anyFile, mode)
	}
	return file, err
}

// openFile leaves the mode to the server if it is 0, or if the server supports none there.
func (s *session) openFile(name string, flags int, mode fs.FileMode) (file *sftp.File, err error) {
	s.requests.withMode(mode, func() { file, err = s.client.OpenFile(name, flags) })
	if mode != 0 && isUnsupported(err) {
		return s.client.OpenFile(name, flags)
	}
	return file, err
}

func (s *session) mkdir(name string, mode fs.FileMode) (err error) {
	s.requests.withMode(mode, func() { err = s.client.Mkdir(name) })
	if mode != 0 && isUnsupported(err) {
		return s.client.Mkdir(name)
	}
	return err
}

// makeFolder differs from the library's MkdirAll in needing no STAT or type bits.
func (s *session) makeFolder(name string, mode fs.FileMode) error {
	name = strings.TrimRight(name, "/")
	err := s.mkdir(name, mode)
	parent, _ := path.Split(name)
	if errors.Is(err, fs.ErrNotExist) && strings.Trim(parent, "/") != "" {
		refusal := s.makeFolder(parent, 0) // another upload may have made it meanwhile
		err = s.mkdir(name, mode)
		if errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(refusal, err)
		}
	}
	return err
}

// store writes and closes the successor of old, which is nil if there is no such file.
func (u *upload) store(file *sftp.File, old fs.FileInfo) error {
	size, err := u.fill(file, old)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if modTime := u.request.ModTime; !modTime.IsZero() {
		_ = u.date(file.Name(), modTime) // not every server lets it be set
	}
	stored, _ := u.client.Stat(file.Name()) // every write, and the closing, has been acknowledged
	if stored == nil {
		return nil
	}
	if old == nil {
		u.correctMode(file.Name(), stored, u.sourceMode())
	}
	return u.confirm(file.Name(), stored, size, u.request.Stored)
}

func (u *upload) fill(file *sftp.File, old fs.FileInfo) (size int64, err error) {
	if old == nil {
		u.shieldNew(file)
	} else if err := u.shield(file, old); err != nil {
		return 0, err
	}
	size, err = u.write(file, u.request.Body)
	if err == nil {
		u.inherit(file, old)
	}
	return size, err
}

// confirm checks that the server holds as much as it acknowledged. Servers
// misreport sizes, so before one counts against the file, its end is read.
func (s *session) confirm(name string, stored fs.FileInfo, size int64, report func(schemes.Info)) error {
	if stored.Size() == size {
		if report != nil {
			report(describe(stored))
		}
		return nil
	}
	whole, err := s.endsAt(name, size)
	if whole || isRefusal(err) && claimsEmpty(stored) {
		return nil
	}
	return &schemes.TransientError{Err: fmt.Errorf("the server stored %d of %d bytes", stored.Size(), size)}
}

// write keeps many writes in flight, in order. The library's ReadFrom would size
// them as it does reads, and take a source's io.ErrUnexpectedEOF for its end.
func (s *session) write(file *sftp.File, source io.Reader) (size int64, err error) {
	answers := make([]chan error, 0, maxWrites)
	pace := writePace{start: time.Now(), earlier: s.writeRate}
	var readErr error
	for readErr == nil && err == nil {
		length, window := pace.next()
		buffer := make([]byte, length)
		var n int
		n, readErr = source.Read(buffer)
		if n > 0 {
			answers = append(answers, s.startWrite(file, buffer[:n], size, &pace))
			size += int64(n)
		}
		for err == nil && len(answers) > 0 && (len(answers) >= window || len(answers[0]) > 0) {
			err, answers = <-answers[0], answers[1:]
		}
	}
	for _, answer := range answers {
		err = cmp.Or(err, <-answer)
	}
	s.writeRate = pace.perSecond()
	if isEnd(readErr) {
		return size, err
	}
	return size, cmp.Or(err, readErr)
}

func (s *session) startWrite(file *sftp.File, data []byte, offset int64, pace *writePace) chan error {
	answer := make(chan error, 1)
	s.requests.inTurn(func() {
		n, err := file.WriteAt(data, offset)
		pace.acknowledged.Add(int64(n))
		answer <- err
	})
	return answer
}
