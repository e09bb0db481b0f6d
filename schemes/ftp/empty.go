package ftp

import (
	"fmt"
	"io"

	"github.com/fetch/fetch/schemes"
)

// emptyBody is the body of a file whose SIZE was 0. It fails if the file has grown since. The client cannot check
// that, since it takes a size of 0 with data for a size that the handler did not set.
type emptyBody struct{ io.ReadCloser }

func (b emptyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		return 0, fmt.Errorf("%w: it has more than the 0 bytes that the server announced", schemes.ErrChanged)
	}
	return 0, err
}
