package holdback

import (
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Reader verifies its source before it returns the last bytes, since many
// callers, and servers that were given a length, stop once they have enough.
type Reader struct {
	source       io.Reader
	length, read int64
	verify       func() error
	err          error
}

// NewReader returns a reader of source, which has that length or -1. It ends in
// io.EOF only if source ends there, and verify then returns nil.
func NewReader(source io.Reader, length int64, verify func() error) *Reader {
	return &Reader{source: source, length: length, verify: verify}
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.source.Read(p)
	r.read += int64(n)
	if err == nil && r.read == r.length {
		err = r.readEnd()
	}
	overran := r.length >= 0 && r.read > r.length
	if err == io.EOF || overran { //nolint:errorlint // only a bare EOF is a clean end
		err = r.finish()
	}
	r.err = err
	hasLastBytes := r.length >= 0 && r.read >= r.length
	if failed := err != nil && err != io.EOF; failed && hasLastBytes { //nolint:errorlint // as above
		return 0, err
	}
	return n, err
}

func (r *Reader) readEnd() error {
	n, err := io.ReadFull(r.source, make([]byte, 1))
	r.read += int64(n)
	return err
}

// finish returns the error in which the reader ends: io.EOF if all is well.
func (r *Reader) finish() error {
	if r.length >= 0 && r.read != r.length {
		return fault.New(schemes.ErrChanged, "the source changed: it was %d bytes long at first", r.length)
	}
	if err := r.verify(); err != nil {
		return err
	}
	return io.EOF
}
