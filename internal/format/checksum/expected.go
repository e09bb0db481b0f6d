package checksum

import (
	"hash"
	"io"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
)

// Trust says where a checksum came from. Any checksum can fail a file, but only a
// trusted one can allow replacing a local file, or a downgrade from TLS.
type Trust struct {
	// FromCaller says that the caller gave it, or named the file that holds it.
	FromCaller bool
	// Secure says that nobody on the network could have changed it.
	Secure bool
}

// Given is the trust in a checksum that the caller handed over.
var Given = Trust{FromCaller: true, Secure: true}

// Expected is all the checksums that a file must match. The zero value is none.
type Expected struct {
	sums         []Sum
	customChecks []CustomCheck
	trust        Trust
}

// CustomCheck is a check of the caller's own, such as a signature's, which reads a whole file.
type CustomCheck func(content io.Reader) error

// WithCustomCheck returns e with check added.
func (e Expected) WithCustomCheck(check CustomCheck) Expected {
	e.customChecks, e.trust = append(slices.Clip(e.customChecks), check), Given
	return e
}

// HasCustomCheck reports that the bytes cannot be verified as they flow.
func (e Expected) HasCustomCheck() bool { return len(e.customChecks) > 0 }

// RunCustomChecks runs each check on the file, and returns the first failure as a mismatch.
func (e Expected) RunCustomChecks(file io.ReaderAt, size int64) error {
	for _, check := range e.customChecks {
		if err := check(io.NewSectionReader(file, 0, size)); err != nil {
			return fault.New(ErrMismatch, "failed check: %w", err)
		}
	}
	return nil
}

// Sums returns the checksums.
func (e Expected) Sums() []Sum { return slices.Clip(e.sums) }

// With returns e and also sum, unless that is zero.
func (e Expected) With(sum Sum, trust Trust) Expected {
	if sum.IsZero() {
		return e
	}
	if !slices.Contains(e.sums, sum) {
		e.sums = append(slices.Clip(e.sums), sum)
	}
	// All must match, so the most trusted one decides.
	e.trust.FromCaller = e.trust.FromCaller || trust.FromCaller
	e.trust.Secure = e.trust.Secure || trust.Secure
	return e
}

// IsZero reports that there is nothing to verify the file by.
func (e Expected) IsZero() bool { return len(e.sums)+len(e.customChecks) == 0 }

// MayReplace reports that a local file which does not match may be replaced.
func (e Expected) MayReplace() bool { return e.trust.FromCaller }

// MayDowngrade reports that the bytes are safe to fetch in plain text.
func (e Expected) MayDowngrade() bool { return e.trust.Secure }

// Verifier hashes what is written to it, once for each checksum.
type Verifier struct {
	sums   []Sum
	hashes []hash.Hash
}

// NewVerifier returns a verifier that has been given no bytes.
func (e Expected) NewVerifier() *Verifier {
	v := &Verifier{sums: e.sums}
	for _, sum := range e.sums {
		v.hashes = append(v.hashes, sum.New())
	}
	return v
}

// Write never fails.
func (v *Verifier) Write(p []byte) (int, error) {
	for _, h := range v.hashes {
		h.Write(p)
	}
	return len(p), nil
}

// Verify returns the first mismatch.
func (v *Verifier) Verify() error {
	for i, sum := range v.sums {
		err := sum.Verify(v.hashes[i])
		if err != nil {
			return err
		}
	}
	return nil
}
