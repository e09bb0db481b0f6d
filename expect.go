package fetch

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/uri"
)

// expect returns the checksums that apply to u, apart from those in checksum
// files. trust is in whoever chose u, and so its fragment.
func (c call) expect(u *uri.URL, trust checksum.Trust) (checksum.Expected, error) {
	if c.ranged() { // a fragment speaks of the whole
		return c.checksums, nil
	}
	sum, err := checksum.FromFragment(u)
	return c.checksums.With(sum, trust), err
}

// addListed adds what each checksum file says of u, saved under those names. A
// file that none lists needs another checksum from the caller.
func (c call) addListed(expected checksum.Expected, u *uri.URL, names ...string) (checksum.Expected, error) {
	var unlisted error
	for _, sums := range c.sums {
		sum, err := sums.file.Lookup(append([]string{strings.Join(filename.Segments(u), "/")}, names...)...)
		if errors.Is(err, checksum.ErrUnlisted) {
			unlisted = err
		} else if err != nil {
			return expected, err
		}
		expected = expected.With(sum, sums.trust)
	}
	if expected.MayReplace() {
		return expected, nil
	}
	return expected, unlisted
}

// expectOfOne returns all the checksums for a call about the single file at u,
// or why the call cannot be done as its options ask.
func (c call) expectOfOne(u *uri.URL) (checksum.Expected, error) {
	expected, err := c.expect(u, checksum.Given)
	err = cmp.Or(c.checkForOne(u), err)
	if err != nil {
		return expected, err
	}
	return c.addListed(expected, u)
}

// verified returns a reader of source, which has that length or -1. It ends in
// an error unless the bytes match and confirm passes.
func verified(source io.Reader, length int64, expected checksum.Expected, confirm func() error) io.Reader {
	if expected.IsZero() {
		return holdback.NewReader(source, length, confirm)
	}
	verifier := expected.NewVerifier()
	return holdback.NewReader(io.TeeReader(source, verifier), length, func() error { return cmp.Or(verifier.Verify(), confirm()) })
}

// serversWord returns the trust in a checksum from the list or page at u.
func (c call) serversWord(u *uri.URL) checksum.Trust {
	return checksum.Trust{Secure: c.client.dispatcher.IsSecure(u)}
}
