package dispatch

import (
	"errors"
	"io"

	"github.com/fetch/fetch/schemes"
)

// checkEmpty looks into a body that is said to be empty, since 0 is also what a
// forgotten Size says.
func checkEmpty(ex *Exchange) error {
	if ex.Info.Size != 0 {
		return nil
	}
	n, err := ex.Read(make([]byte, 1))
	ex.StartStallTimer()
	switch {
	case n > 0:
		return mistake(ex.url, "left Info.Size at 0 for a Body that has bytes; a size that is unknown is -1")
	case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		ex.Body = endedBody{ex.Body}
	default:
		ex.Body = &replayed{ReadCloser: ex.Body, err: err}
	}
	return nil
}

// endedBody has given its end already. Only a change since then is news.
type endedBody struct{ io.ReadCloser }

func (b endedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n == 0 && !errors.Is(err, schemes.ErrChanged) {
		return 0, io.EOF
	}
	return n, err
}
