package dispatch

import (
	"io"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/schemes"
)

// decode undoes a response's content coding. Sizes, ranges, strong versions and
// digests describe the encoded bytes, so they are dropped.
func decode(resp *schemes.Response) error {
	resp.Info.Ranges = false
	if resp.Info.Size == 0 || len(coding.Applied(resp.Info.Header)) == 0 {
		return nil
	}
	decoded, err := coding.Decode(resp.Body, resp.Info.Header)
	if err != nil {
		return err
	}
	resp.Info.Size, resp.Info.Version, resp.Info.Digest = -1, "", ""
	resp.Body = struct {
		io.Reader
		io.Closer
	}{decoded, resp.Body}
	return nil
}
