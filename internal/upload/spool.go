package upload

import (
	"fmt"
	"io"
	"os"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// maxSpool ends a source that has no end. Object stores take 5 GiB in one request.
const maxSpool = 64 << 30

// spool holds a source in a temporary file, for a server that must be told its length first.
type spool struct {
	// check may refuse a size.
	check func(size int64) error
	file  *os.File
	size  int64
}

func (s *spool) fill(body io.Reader) (payload dispatch.Payload, err error) {
	s.file, err = os.CreateTemp("", "fetch-upload-")
	if err != nil {
		return payload, cannotSpool(err)
	}
	_ = os.Remove(s.file.Name()) // so that a killed process leaves nothing, where the system allows it
	if _, err := io.Copy(s, body); err != nil {
		return payload, err
	}
	whole := func() (io.Reader, error) { return io.NewSectionReader(s.file, 0, s.size), nil }
	payload = dispatch.Payload{Size: s.size, Rewind: whole}
	payload.Body, err = whole()
	return payload, err
}

func (s *spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size > maxSpool {
		return 0, fault.New(schemes.ErrTooLarge, "the server needs the length first, and at most %d GiB is held to find it", maxSpool>>30)
	}
	if err := s.check(s.size); err != nil {
		return 0, err
	}
	n, err := s.file.Write(p)
	if err != nil {
		return n, cannotSpool(err)
	}
	return n, nil
}

func (s *spool) discard() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func cannotSpool(err error) error {
	return fault.Local(fmt.Errorf("the server needs the length first, and the source cannot be held to find it: %w", err))
}
