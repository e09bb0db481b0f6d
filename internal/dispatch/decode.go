package dispatch

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/fetch/fetch/schemes"
)

func acceptCompressed(header http.Header) http.Header {
	header = header.Clone()
	if header == nil {
		header = http.Header{}
	}
	header.Set("Accept-Encoding", "gzip, deflate")
	return header
}

// decode undoes a response's content coding. Sizes, ranges and strong versions
// describe the encoded bytes, so they are dropped.
func decode(resp *schemes.Response) (err error) {
	resp.Info.Ranges = false
	var decoded io.Reader
	switch coding := strings.ToLower(resp.Info.Header.Get("Content-Encoding")); {
	case coding == "", coding == "identity", resp.Info.Size == 0:
		return nil
	case coding == "gzip", coding == "x-gzip":
		decoded, err = gzip.NewReader(resp.Body)
	case coding == "deflate":
		decoded, err = zlib.NewReader(resp.Body)
	default:
		return &schemes.StatusError{Message: fmt.Sprintf("the server used the content coding %q, which was not offered", coding)}
	}
	if err != nil {
		return fmt.Errorf("decoding the body: %w", err)
	}
	resp.Info.Size, resp.Info.Version = -1, ""
	resp.Body = struct {
		io.Reader
		io.Closer
	}{decoded, resp.Body}
	return nil
}
