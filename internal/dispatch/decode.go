package dispatch

import (
	"io"
	"net/http"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/schemes"
)

// withField returns header with one more field, and leaves the caller's alone.
func withField(header http.Header, name, value string) http.Header {
	header = header.Clone()
	if header == nil {
		header = http.Header{}
	}
	header.Set(name, value)
	return header
}

// decode undoes a response's content coding. Sizes, ranges and strong versions
// describe the encoded bytes, so they are dropped.
func decode(resp *schemes.Response) error {
	resp.Info.Ranges = false
	if resp.Info.Size == 0 || len(coding.Applied(resp.Info.Header)) == 0 {
		return nil
	}
	decoded, err := coding.Decode(resp.Body, resp.Info.Header)
	if err != nil {
		return err
	}
	resp.Info.Size, resp.Info.Version = -1, ""
	resp.Body = struct {
		io.Reader
		io.Closer
	}{decoded, resp.Body}
	return nil
}
