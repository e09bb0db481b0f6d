package web

import (
	"cmp"
	"io"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// framingErrors lists the responses that net/http refuses because their end is in doubt: a part of its error's
// text, and the cause to show instead. Its own text quotes the response, which may echo a secret.
var framingErrors = []struct{ sign, cause string }{
	{"too many transfer encodings", "it has Transfer-Encoding twice, as a proxy that adds its own chunked does"},
	{"unsupported transfer encoding", "its Transfer-Encoding is not just chunked"},
	{"multiple Content-Length", "it has several Content-Length fields that differ"},
	{"bad Content-Length", "its Content-Length is repeated, or is no number"},
	{"empty Content-Length", "its Content-Length is empty"},
	{"bare LF", "a line between its chunks ends in a bare LF, not in CRLF"},
	{"invalid CR in chunked line", "a line between its chunks has a stray CR"},
	{"malformed chunked encoding", "a chunk ends in a bare LF or runs on, where CRLF must follow it"},
	{"invalid byte in chunk length", "a chunk's length is no number"},
	{"malformed MIME header", "a line of its header is malformed"},
	{"malformed HTTP", "it does not start with a status line"},
}

// framingError returns a permanent error if err is one of framingErrors, and otherwise nil. The server would frame
// its response in the same way again.
func framingError(err error) error {
	for _, known := range framingErrors {
		if strings.Contains(err.Error(), known.sign) {
			return &schemes.StatusError{Message: "the reply is not valid HTTP: " + known.cause}
		}
	}
	return nil
}

// chunkedBody makes invalid chunks a permanent error, so that they are not retried as a lost connection is.
type chunkedBody struct{ io.ReadCloser }

func (b chunkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = cmp.Or(framingError(err), err)
	}
	return n, err
}
