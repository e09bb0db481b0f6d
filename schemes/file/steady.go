package file

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/schemes"
)

// steadyFile fails if the file is written to while it is read.
type steadyFile struct {
	file   *os.File
	opened fs.FileInfo
}

// newSteadyFile offers WriteTo only for a read to the end. WriteTo can judge
// only afterwards, when the reader of a part has its bytes and is gone.
func newSteadyFile(file *os.File, opened fs.FileInfo, req *schemes.Request) io.ReadCloser {
	steady := &steadyFile{file: file, opened: opened}
	if req.Length > 0 && req.Length < opened.Size()-req.Offset {
		return struct{ io.ReadCloser }{steady}
	}
	return steady
}

func (s *steadyFile) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if changed := s.check(); changed != nil {
		return 0, changed
	}
	return n, err
}

// WriteTo hands w the file itself, so that the kernel can do the copying.
func (s *steadyFile) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, s.file)
	if changed := s.check(); changed != nil {
		return n, changed
	}
	return n, err
}

func (s *steadyFile) Close() error { return s.file.Close() }

func (s *steadyFile) check() error {
	now, err := s.file.Stat()
	if err == nil && (now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime())) {
		return fmt.Errorf("%w while it was being read", schemes.ErrChanged)
	}
	return err
}
