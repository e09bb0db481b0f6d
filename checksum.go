package fetch

import (
	"context"
	"io"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
)

// Checksum is an expected digest. The zero value is none.
type Checksum struct {
	sum checksum.Sum
}

// ParseChecksum reads "sha256:HEX", bare hex, or SRI's "sha256-BASE64". The
// algorithms are sha256, sha512, sha384, sha224, sha1 and md5.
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

// For returns sums that apply to the file called name, if s was made for one
// file under any name or none. Sums of several files are returned as they are.
func (s *Sums) For(name string) *Sums {
	named := *s
	if s.file.File != nil {
		named.file.File = s.file.File.For(name)
	}
	return &named
}

// Required returns sums that refuse a file which they do not list, even if it has another
// checksum. Of several such sums, one must list it.
func (s *Sums) Required() *Sums {
	required := *s
	required.file.Required = true
	return &required
}

// Jobs yields a job without a URL for each file that s names, for [Client.Verify].
func (s *Sums) Jobs() iter.Seq[Job] {
	return func(yield func(Job) bool) {
		if s.file.File == nil {
			return
		}
		for _, name := range s.file.File.Names() {
			sum, err := s.file.File.Exact(name)
			if name == "" {
				err = fault.Invalid("a checksum has no name beside it, so the file must be named")
			}
			if !yield(Job{Name: name, Checksum: Checksum{sum}, Err: err}) {
				return
			}
		}
	}
}

// ReadSums reads a checksum file in the GNU, BSD, OpenSSL, PowerShell, gpg or
// certutil layout, or with each name before its checksum. It passes over other
// lines. Package signature reads one that is signed.
func ReadSums(r io.Reader) (*Sums, error) {
	file, err := checksum.ParseFile(r)
	if err != nil {
		return nil, err
	}
	return &Sums{checksum.TrustedFile{File: file, Trust: checksum.Given}}, nil
}

// FetchSums reads the checksum file at a URL, as [ReadSums] does. A checksum
// given here is that of the checksum file. Sums that came in plain text, with
// no such checksum, verify files but permit no step from TLS to plain text.
func (c *Client) FetchSums(ctx context.Context, url string, options ...Option) (*Sums, error) {
	call, u, err := c.newCall("read", url, options)
	if err != nil {
		return nil, err
	}
	expected, err := call.settings.checks.Direct(u, checksum.Given)
	if err != nil {
		return nil, refusal("read", u, err)
	}
	file, err := call.Site(u).VerifiedSums(ctx, u, expected)
	if err != nil {
		return nil, public(err)
	}
	return &Sums{file}, nil
}
