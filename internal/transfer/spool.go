package transfer

import (
	"fmt"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// maxSpool ends a source that has no end. Object stores take 5 GiB in one request.
const maxSpool = 64 << 30

// measurer holds a source in a temporary file, for a server that must be told its length first.
type measurer struct {
	// check may refuse a size.
	check func(size int64) error
	file  *spool.File
	size  int64
}

func (s *measurer) fill(body io.Reader) (payload dispatch.Payload, err error) {
	s.file, err = spool.New()
	if err != nil {
		return payload, cannotSpool(err)
	}
	if _, err := io.Copy(s, body); err != nil {
		return payload, err
	}
	whole := func() (io.Reader, error) { return io.NewSectionReader(s.file, 0, s.size), nil }
	payload = dispatch.Payload{Size: s.size, Rewind: whole}
	payload.Body, err = whole()
	return payload, err
}

func (s *measurer) Write(p []byte) (int, error) {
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

func (s *measurer) discard() {
	if s.file != nil {
		s.file.Close()
	}
}

func cannotSpool(err error) error {
	return fault.Local(fmt.Errorf("the server needs the length first, and the source cannot be held to find it: %w", err))
}
