package file

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/schemes"
)

// unchangedFile is a reader that fails if the file is written to while it is read.
type unchangedFile struct {
	file   *os.File
	opened fs.FileInfo
}

// newUnchangedFile returns the body for req. It has WriteTo only for a read to the end: WriteTo
// checks the file only afterwards, when the reader of a range has its bytes and is gone.
func newUnchangedFile(file *os.File, opened fs.FileInfo, req *schemes.Request) io.ReadCloser {
	checked := &unchangedFile{file: file, opened: opened}
	if req.Length > 0 && req.Length < opened.Size()-req.Offset {
		return struct{ io.ReadCloser }{checked}
	}
	return checked
}

func (s *unchangedFile) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if changed := s.check(); changed != nil {
		return 0, changed
	}
	return n, err
}

// WriteTo hands w the file itself, so that the kernel can do the copying.
func (s *unchangedFile) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, s.file)
	if changed := s.check(); changed != nil {
		return n, changed
	}
	return n, err
}

func (s *unchangedFile) Close() error { return s.file.Close() }

func (s *unchangedFile) check() error {
	now, err := s.file.Stat()
	if err == nil && (now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime())) {
		return fmt.Errorf("%w while it was being read", schemes.ErrChanged)
	}
	return err
}
