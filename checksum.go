package fetch

import (
	"cmp"
	"context"
	"io"
	"iter"
	"path/filepath"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/uri"
)

// Checksum is an expected digest. The zero value is none.
type Checksum struct {
	sum checksum.Sum
}

// ParseChecksum reads "sha256:HEX", bare hex, or SRI's "sha256-BASE64". The
// algorithms are sha256, sha512, sha384, sha224, sha1 and md5, and also
// sha512-256, sha512-224, sha3-224 to sha3-512, blake2b, blake2b-256, blake2b-384 and blake2s.
func ParseChecksum(text string) (Checksum, error) {
	sum, err := checksum.Parse(text)
	return Checksum{sum}, err
}

// IsZero reports that c is no checksum.
func (c Checksum) IsZero() bool { return c.sum.IsZero() }

// String returns ALGO:HEX, or nothing for the zero value.
func (c Checksum) String() string { return c.sum.String() }

// MarshalText returns [Checksum.String].
func (c Checksum) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText sets c by [ParseChecksum]. Empty text gives the zero value.
func (c *Checksum) UnmarshalText(text []byte) (err error) {
	*c = Checksum{}
	if len(text) > 0 {
		*c, err = ParseChecksum(string(text))
	}
	return err
}

// Sums is a parsed checksum file, such as SHA256SUMS.
type Sums struct {
	file checksum.TrustedFile
}

// orZero returns a copy of s. For nil that is the zero value, which every call refuses.
func (s *Sums) orZero() Sums { return *cmp.Or(s, &Sums{}) }

// For returns sums that apply to the file called name, if s was made for one
// file under any name or none. Sums of several files are returned as they are.
func (s *Sums) For(name string) *Sums {
	named := s.orZero()
	if named.file.File != nil {
		named.file.File = named.file.File.For(name)
	}
	return &named
}

// Required returns sums that refuse a file which they do not list, even if it has another
// checksum. Of several such sums, one must list it.
func (s *Sums) Required() *Sums {
	required := s.orZero()
	required.file.Required = true
	return &required
}

// Jobs yields a job without a URL for each file that s names, for [Client.Verify]. The
// job has the file's longest checksum in its field, and any others as options.
//
// A line that cannot be used gives a job whose Err names the line.
func (s *Sums) Jobs() iter.Seq[Job] {
	return func(yield func(Job) bool) {
		if s.orZero().file.File == nil {
			return
		}
		for entry := range s.file.File.All() {
			if !yield(jobOf(batch.Job{Name: entry.Name, Checksums: entry.Sums, Err: entry.Err})) {
				return
			}
		}
	}
}

// ReadSums reads a checksum file in the GNU, BSD, OpenSSL, PowerShell, gpg or
// certutil layout, or with each name before its checksum. It ignores comments and
// signatures, and [Sums.Jobs] reports any other line. Package signature reads a file that is signed.
//
// A digest with no algorithm beside it or in a heading above is MD5, SHA-1 or SHA-2, by its
// length, unless r is a file whose name, such as B2SUMS, says otherwise.
func ReadSums(r io.Reader) (*Sums, error) {
	var name string
	if file, ok := r.(interface{ Name() string }); ok {
		name = filepath.Base(file.Name())
	}
	file, err := checksum.ParseNamedFile(r, name)
	if err != nil {
		return nil, err
	}
	return &Sums{checksum.TrustedFile{File: file, Trust: checksum.Given}}, nil
}

// FetchSums reads the checksum file at a URL, as [ReadSums] does. The options
// apply to the checksum file itself: its own checksum, size cap and fallbacks.
// Sums that came in plain text, with
// no such checksum, verify files but permit no step from TLS to plain text.
func (c *Client) FetchSums(ctx context.Context, url string, opts ...Option) (*Sums, error) {
	h, err := c.handleAt(options.OpFetchSums, "read", url, opts)
	if err != nil {
		return nil, err
	}
	expected, err := h.Checksums(h.Home)
	if err != nil {
		return nil, refusal("read", h.Home, err)
	}
	var sums Sums
	limit := min(cmp.Or(h.Options.MaxSize, checksum.MaxFile), checksum.MaxFile)
	err = h.TryWithMirrors(ctx, "read", h.Home, func(u *uri.URL) (err error) {
		sums.file, err = h.ReadSums(ctx, u, expected, limit)
		return err
	})
	if err != nil {
		return nil, public(ctx, err)
	}
	return &sums, nil
}
