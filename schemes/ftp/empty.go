package ftp

import (
	"fmt"
	"io"

	"github.com/fetch/fetch/schemes"
)

// emptyBody is a file whose SIZE was 0. It may have grown before RETR, and the
// client would take its bytes for a size that the handler forgot.
type emptyBody struct{ io.ReadCloser }

func (b emptyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		return 0, fmt.Errorf("%w: it has more than the 0 bytes that the server announced", schemes.ErrChanged)
	}
	return 0, err
}
