package checksum

import (
	"hash"
	"io"
)

// Reader verifies what passes through it.
type Reader struct {
	source io.Reader
	sum    Sum
	hash   hash.Hash
	left   int64
	err    error
}

// NewReader returns a reader that ends in an error unless source's bytes match.
// Given their length, it withholds the last of them on a mismatch, since many
// callers stop reading once they have enough. Otherwise length is -1.
func NewReader(source io.Reader, sum Sum, length int64) *Reader {
	return &Reader{source: source, sum: sum, hash: sum.New(), left: length}
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	n, r.err = r.source.Read(p)
	r.hash.Write(p[:n])
	if r.left -= int64(n); r.err == io.EOF || r.left == 0 && n > 0 { //nolint:errorlint // only a bare EOF is a clean end
		if err := r.sum.Verify(r.hash); err != nil {
			n, r.err = 0, err
		}
	}
	return n, r.err
}
