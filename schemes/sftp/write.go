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
func (s *session) create(name string, unique bool) (*sftp.File, error) {
	file, err := s.client.OpenFile(name, newFile)
	if errors.Is(err, fs.ErrNotExist) {
		refusal := s.makeFolder(beside(name, ""))
		file, err = s.client.OpenFile(name, newFile)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, cmp.Or(refusal, err)
		}
	}
	if isUnsupported(err) || isRefusal(err) && unique {
		return s.client.OpenFile(name, anyFile)
	}
	return file, err
}

// makeFolder differs from the library's MkdirAll in needing no STAT or type bits.
func (s *session) makeFolder(name string) error {
	name = strings.TrimRight(name, "/")
	err := s.client.Mkdir(name)
	parent, _ := path.Split(name)
	if errors.Is(err, fs.ErrNotExist) && strings.Trim(parent, "/") != "" {
		refusal := s.makeFolder(parent) // another upload may have made it meanwhile
		err = s.client.Mkdir(name)
		if errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(refusal, err)
		}
	}
	return err
}

// store writes and closes the successor of old, which is nil if there is no such file.
func (s *session) store(file *sftp.File, req *schemes.UploadRequest, old fs.FileInfo) error {
	size, err := s.fill(file, req.Body, old)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if !req.ModTime.IsZero() {
		_ = s.date(file.Name(), req.ModTime) // not every server lets it be set
	}
	return s.confirm(file.Name(), size, req.Stored)
}

func (s *session) fill(file *sftp.File, source io.Reader, old fs.FileInfo) (size int64, err error) {
	if err := s.shield(file, old); err != nil {
		return 0, err
	}
	size, err = s.write(file, source)
	if err == nil {
		s.inherit(file, old)
	}
	return size, err
}

// confirm checks that the server holds as much as it acknowledged. Servers
// misreport sizes, so before one counts against the file, its end is read.
func (s *session) confirm(name string, size int64, report func(schemes.Info)) error {
	stored, _ := s.client.Stat(name) // every write, and the closing, has been acknowledged
	if stored == nil {
		return nil
	}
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
