package file

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/schemes"
)

var errWritten = fmt.Errorf("%w while it was being read", schemes.ErrChanged)

// unchangedFile is a reader that fails if the file is written to while it is read.
type unchangedFile struct {
	file    *os.File
	opened  fs.FileInfo
	watched disk.Watched
	req     *schemes.Request
	// end is the offset at which the caller has all that it asked for.
	end int64
	// err is the failure of a check, after which no byte is given.
	err error
}

// newUnchangedFile returns the body for req. It has WriteTo only for a read to the end: WriteTo
// checks the file only afterwards, when the reader of a range has its bytes and is gone.
func newUnchangedFile(file *os.File, opened fs.FileInfo, version string, req *schemes.Request) io.ReadCloser {
	var limit int64
	if req.Length > 0 && req.Length < opened.Size()-req.Offset {
		limit = req.Offset + req.Length
	}
	checked := &unchangedFile{file: file, opened: opened, watched: disk.Watch(file, opened, version, req.Offset, limit), req: req, end: cmp.Or(limit, opened.Size())}
	if req.Joining {
		checked.watched.BeStrict()
	}
	if limit > 0 {
		return struct{ io.ReadCloser }{checked}
	}
	return checked
}

// Read checks the file whenever it has read more of it, before it gives any of that. It
// leaves the check of the version for the last bytes, since that may have to read them all again.
func (s *unchangedFile) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	before := s.watched.Offset()
	n, err := s.watched.Read(p)
	if wasReadAhead := n > 0 && s.watched.Offset() == before; !wasReadAhead {
		s.err = s.check(s.req.Joining || s.watched.Offset() >= s.end)
	}
	if s.err != nil {
		return 0, s.err
	}
	return n, err
}

// WriteTo lets w take the file itself, so that the kernel can do the copying.
func (s *unchangedFile) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, &s.watched)
	if changed := s.check(true); changed != nil {
		return n, changed
	}
	return n, err
}

func (s *unchangedFile) Close() error { return s.file.Close() }

func (s *unchangedFile) check(checksVersion bool) error {
	if s.watched.IsUntouched() {
		return nil
	}
	now, err := s.file.Stat()
	if err != nil {
		return err
	}
	wasWritten := disk.ShowsWrite(s.opened, now)
	if checksVersion {
		wasWritten, err = s.watched.WasWritten(now, s.req.Alive)
	}
	if wasWritten {
		return errWritten
	}
	return err
}
