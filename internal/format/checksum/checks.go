package checksum

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/uri"
)

// Checks is what a caller gave to verify the files of one call by.
type Checks struct {
	// Given applies to every file.
	Given Expected
	Files []TrustedFile
	// Partial says that only a range is read, so the checksum in a URL's fragment,
	// which is of the whole file, does not apply.
	Partial bool
}

// TrustedFile is a checksum file, and how far it is trusted.
type TrustedFile struct {
	File  *File
	Trust Trust
	// Required says that a file must be listed in this or another required checksum
	// file, whatever other checksums it has.
	Required bool
}

// For returns all the checksums for u, which is saved under those names. trust applies to the one in u's fragment.
func (c Checks) For(u *uri.URL, trust Trust, names ...string) (Expected, error) {
	expected, err := c.Direct(u, trust)
	if err != nil {
		return expected, err
	}
	return c.AddListed(expected, u, names...)
}

// Direct is For without the checksum files, for a file whose name is not yet known.
func (c Checks) Direct(u *uri.URL, trust Trust) (Expected, error) {
	if c.Partial {
		return c.Given, nil
	}
	sum, err := FromFragment(u)
	return c.Given.With(sum, trust), err
}

// AddListed adds what each checksum file says. A file that none lists needs
// another checksum from the caller.
func (c Checks) AddListed(expected Expected, u *uri.URL, names ...string) (Expected, error) {
	var unlisted, requiredErr error
	var isInRequired bool
	for _, listed := range c.Files {
		sums, err := listed.File.lookupURL(u, append([]string{strings.Join(filename.Segments(u), "/")}, names...))
		if errors.Is(err, ErrUnlisted) {
			unlisted = err
		} else if err != nil {
			return expected, err
		}
		for _, sum := range sums {
			expected = expected.With(sum, listed.Trust)
		}
		if listed.Required {
			isInRequired, requiredErr = isInRequired || err == nil, cmp.Or(requiredErr, err)
		}
	}
	if !isInRequired && requiredErr != nil {
		return expected, requiredErr
	}
	if expected.trust.FromCaller {
		return expected, nil
	}
	return expected, unlisted
}

// Reader returns a reader of source, which has that length or -1. It withholds the last
// bytes until the checksums match and confirm succeeds, and returns an error otherwise.
func (e Expected) Reader(source io.Reader, length int64, confirm func() error) io.Reader {
	if e.IsZero() {
		return holdback.NewReader(source, length, confirm)
	}
	if e.HasCustomCheck() {
		confirm = func() error {
			return fault.Invalid("a verifier needs the whole file first, which this call does not keep")
		}
	}
	verifier := e.NewVerifier()
	verify := func() error {
		if err := verifier.Verify(); err != nil {
			return err
		}
		return confirm()
	}
	return holdback.NewReader(io.TeeReader(source, verifier), length, verify)
}
