package web

import (
	"io"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// framingFaults words the replies that net/http refuses because their end is in
// doubt. Its own text quotes the reply, which may echo a secret.
var framingFaults = []struct{ sign, cause string }{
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

// framingError returns nil unless err is such a refusal. The server would frame
// its reply in the same way again, so it is not worth another attempt.
func framingError(err error) error {
	for _, known := range framingFaults {
		if strings.Contains(err.Error(), known.sign) {
			return &schemes.StatusError{Message: "the reply is not valid HTTP: " + known.cause}
		}
	}
	return nil
}

// chunkedBody tells bad framing from a cut.
type chunkedBody struct{ io.ReadCloser }

func (b chunkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == nil {
		return n, nil
	}
	if refusal := framingError(err); refusal != nil {
		return n, refusal
	}
	return n, err
}
