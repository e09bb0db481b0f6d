// Package digest checks bytes by a store's own checksum. That is untrusted input,
// so it is kept apart from a caller's checksums, which also permit things.
package digest

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
)

// nvmePolynomial is that of CRC-64/NVME, with its bits reversed.
const nvmePolynomial = 0x9a6c9329ac4bc9b5

var nvmeTable = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(nvmePolynomial) })

// GitBlob is the algorithm of git's id of a file: the SHA-1 of its size and its bytes.
const GitBlob = "gitblob"

var algorithms = map[string]func() hash.Hash{
	"crc32":     func() hash.Hash { return crc32.NewIEEE() },
	"crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"crc64nvme": func() hash.Hash { return crc64.New(nvmeTable()) },
	GitBlob:     sha1.New,
	"md5":       md5.New,
	"sha1":      sha1.New,
	"sha224":    sha256.New224,
	"sha256":    sha256.New,
	"sha384":    sha512.New384,
	"sha512":    sha512.New,
}

// Digest is ALGO:HEX in lower case, or empty for none.
type Digest string

// Parse reads ALGO:HEX. An unknown algorithm gives no digest, and no error.
func Parse(text string) (Digest, error) {
	if text == "" {
		return "", nil
	}
	name, value, found := strings.Cut(strings.ToLower(text), ":")
	if !found || name == "" || value == "" {
		return "", errors.New("it must be ALGO:HEX")
	}
	name = strings.ReplaceAll(name, "-", "")
	newHash, known := algorithms[name]
	if !known {
		return "", nil
	}
	size := newHash().Size()
	sum, err := hex.DecodeString(value)
	if err != nil || len(sum) != size {
		return "", fmt.Errorf("%s takes %d hex digits", name, 2*size)
	}
	return Digest(name + ":" + value), nil
}

// FromBase64 reads a sum as servers write one. Text that is not a sum of that algorithm gives no digest.
func FromBase64(algorithm, text string) Digest {
	sum, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(sum) == 0 {
		return ""
	}
	parsed, _ := Parse(algorithm + ":" + hex.EncodeToString(sum)) // it is then empty
	return parsed
}

// Algorithm returns the part before the colon. It is empty if d is.
func (d Digest) Algorithm() string {
	name, _, _ := strings.Cut(string(d), ":")
	return name
}

// Contradicts reports that the two cannot be of the same bytes.
func (d Digest) Contradicts(other Digest) bool {
	return d != other && d.Algorithm() == other.Algorithm()
}

// Verifier hashes what is written to it.
type Verifier struct {
	want Digest
	hash hash.Hash
}

// NeedsSize reports that hashing cannot start until the size is known.
func (d Digest) NeedsSize() bool { return d.Algorithm() == GitBlob }

// FitsEmpty reports that d could be that of a file with no bytes.
func (d Digest) FitsEmpty() bool { return d.NewVerifier(0).Verify() == nil }

// NewHasher is [Digest.NewVerifier] for bytes whose digest is yet to be learnt.
func NewHasher(algorithm string, size int64) *Verifier {
	return Digest(algorithm + ":").NewVerifier(size)
}

// NewVerifier returns a verifier for content of that size, or -1. It returns nil if d is empty, or needs a size that is unknown.
func (d Digest) NewVerifier(size int64) *Verifier {
	newHash, known := algorithms[d.Algorithm()]
	if !known || d.NeedsSize() && size < 0 {
		return nil
	}
	v := &Verifier{want: d, hash: newHash()}
	if d.NeedsSize() {
		fmt.Fprintf(v, "blob %d\x00", size)
	}
	return v
}

// Write adds p to the hash. It never fails.
func (v *Verifier) Write(p []byte) (int, error) { return v.hash.Write(p) }

// Sum returns the digest of the bytes so far.
func (v *Verifier) Sum() Digest {
	return Digest(fmt.Sprintf("%s:%x", v.want.Algorithm(), v.hash.Sum(nil)))
}

// Verify returns an error unless the bytes so far match. A nil verifier passes any.
func (v *Verifier) Verify() error {
	if v == nil {
		return nil
	}
	if got := v.Sum(); got != v.want {
		return fmt.Errorf("%w: the server's own digest is %s, but the bytes give %s", fault.ErrChecksum, v.want, got)
	}
	return nil
}
