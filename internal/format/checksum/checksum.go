// Package checksum reads checksums in the forms that people publish them.
//
// It assumes nothing about the text, which may come from a server.
package checksum

import (
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

// ErrMismatch reports bytes that do not match a checksum, or that could not be verified.
var ErrMismatch = fault.ErrChecksum

// Sum is an expected digest. The zero value is none.
type Sum struct {
	algorithm crypto.Hash
	digest    string
	// caveat, if set, says why the checksum may be another file's.
	caveat string
}

// Parse reads ALGO:HEX, ALGO=HEX, bare hex, or SRI's ALGO-BASE64.
func Parse(text string) (Sum, error) {
	text = strings.TrimSpace(text)
	name, encoded, ok := strings.Cut(text, "-")
	if isSRI := ok && slices.Contains(defaultAlgorithms[:], named(name)) && !namesVariant(text); isSRI {
		digest, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if err != nil || len(digest) != named(name).Size() {
			return Sum{}, fault.Invalid("after %s- a checksum has %d bytes in base64; for hex, write %[1]s:HEX", name, named(name).Size())
		}
		return Sum{algorithm: named(name), digest: string(digest)}, nil
	}
	if i := strings.IndexAny(text, ":="); i >= 0 {
		return fromHex(text[:i], text[i+1:])
	}
	if algorithm := defaultForDigits(len(text)); algorithm != 0 {
		return decodeHex(algorithm, text)
	}
	return Sum{}, fault.Invalid("a checksum is written as ALGO:HEX, such as sha256: and 64 hex digits")
}

// namesVariant reports whether text is like "sha512-256:HEX", and so is not SRI's "sha512-BASE64".
func namesVariant(text string) bool {
	i := strings.IndexAny(text, ":=")
	return i >= 0 && named(text[:i]) != 0
}

// SHA256 returns the checksum that h, a SHA-256, has worked out.
func SHA256(h hash.Hash) Sum { return Sum{algorithm: crypto.SHA256, digest: string(h.Sum(nil))} }

// Algorithm is 0 for the zero value.
func (s Sum) Algorithm() crypto.Hash { return s.algorithm }

func fromHex(name, text string) (Sum, error) {
	algorithm := named(name)
	if algorithm == 0 {
		return Sum{}, fault.Invalid("the checksum's algorithm must be sha256, sha512, sha384, sha224, sha1, md5, sha3-256, sha3-512, blake2b or blake2s")
	}
	return decodeHex(algorithm, text)
}

func decodeHex(algorithm crypto.Hash, text string) (Sum, error) {
	digest, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(digest) != algorithm.Size() {
		return Sum{}, fault.Invalid("a %s checksum is %d hex digits", nameOf(algorithm), 2*algorithm.Size())
	}
	return Sum{algorithm: algorithm, digest: string(digest)}, nil
}

// FromFragment returns the checksum in a fragment such as "#sha256=HEX", if
// there is one.
func FromFragment(u *uri.URL) (Sum, error) {
	for pair := range strings.SplitSeq(u.Fragment(), "&") {
		if name, value, ok := strings.Cut(pair, "="); ok && named(name) != 0 {
			return fromHex(name, value)
		}
	}
	return Sum{}, nil
}

// IsZero reports that s is no checksum.
func (s Sum) IsZero() bool { return s.algorithm == 0 }

// String returns ALGO:HEX, or nothing for the zero value.
func (s Sum) String() string {
	if s.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s:%x", nameOf(s.algorithm), s.digest)
}

// New returns a hash of s's algorithm.
func (s Sum) New() hash.Hash { return s.algorithm.New() }

// Verify compares s with what a hash from New has been given.
func (s Sum) Verify(h hash.Hash) error {
	got := Sum{algorithm: s.algorithm, digest: string(h.Sum(nil))}
	switch {
	case got.digest == s.digest:
		return nil
	case s.caveat != "":
		return fmt.Errorf("%w: expected %s, got %s; %s", ErrMismatch, s, got, s.caveat)
	}
	return fmt.Errorf("%w: expected %s, got %s", ErrMismatch, s, got)
}
