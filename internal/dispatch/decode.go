package dispatch

import (
	"io"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/schemes"
)

// decode undoes a response's content coding. Sizes, ranges, strong versions and
// digests describe the encoded bytes, so they are dropped. The digest is checked at the end of the body.
func decode(resp *schemes.Response) error {
	resp.Info.Ranges = false
	if resp.Info.Size == 0 || len(coding.Applied(resp.Info.Header)) == 0 {
		return nil
	}
	stated, _ := digest.Parse(resp.Info.Digest) // checkResponse refuses one that is malformed
	coded, verifier := io.Reader(resp.Body), stated.NewVerifier(resp.Info.Size)
	if verifier != nil {
		coded = io.TeeReader(coded, verifier)
	}
	decoded, err := coding.Decode(coded, resp.Info.Header)
	if err != nil {
		return err
	}
	if verifier != nil {
		decoded = io.MultiReader(decoded, digestCheck{coded, verifier})
	}
	resp.Info.Size, resp.Info.Version, resp.Info.Digest = -1, "", ""
	resp.Body = struct {
		io.Reader
		io.Closer
	}{decoded, resp.Body}
	return nil
}

// digestCheck is a reader with no bytes. It hashes whatever the decoder left unread, and fails unless the digest matches.
type digestCheck struct {
	rest     io.Reader
	verifier *digest.Verifier
}

func (v digestCheck) Read([]byte) (int, error) {
	if _, err := io.Copy(io.Discard, v.rest); err != nil {
		return 0, err
	}
	if err := v.verifier.Verify(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}
