package digest_test

import (
	"errors"
	"io"
	"testing"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
)

func TestEachAlgorithmGivesItsCheckValue(t *testing.T) {
	for _, text := range []string{
		"crc32:cbf43926",
		"CRC32C:E3069283",
		"crc64nvme:ae8b14860a799888",
		"gitblob:e2e107ac61ac259b87c544f6e7a4eb03422c6c21",
		"md5:25f9e794323b453885f5181f1b624d0b",
		"sha1:f7c3bc1d808e04732adf679965ccc34ca7ae3441",
		"sha224:9b3e61bf29f17c75572fae2e86e17809a4513d07c8a18152acf34521",
		"SHA-256:15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225",
		"sha384:eb455d56d2c1a69de64e832011f3393d45f3fa31d6842f21af92d2fe469c499da5e3179847334a18479c8d1dedea1be3",
		"sha512:d9e6762dd1c8eaf6d61b3c6192fc408d4d6d5f1176d0c29169bc24e71c3f274ad27fcd5811b313d681f7e55ec02d73d499c95455b6b5bb503acf574fba8ffe85",
	} {
		d, err := digest.Parse(text)
		if err != nil || d == "" {
			t.Fatalf("%s: got %q, %v", text, d, err)
		}
		verifier := d.NewVerifier(9)
		_, _ = io.WriteString(verifier, "12345678")
		early := verifier.Verify()
		_, _ = io.WriteString(verifier, "9")
		if err := verifier.Verify(); err != nil || !errors.Is(early, fault.ErrChecksum) {
			t.Errorf("%s: got %v for the whole, and %v for a part", text, err, early)
		}
	}
}

func TestWhatGivesNoDigest(t *testing.T) {
	for text, malformed := range map[string]bool{
		"": false, "blake3:00ff": false, "quickxor:AAEC/w==": false,
		"cbf43926": true, ":cbf43926": true, "crc32:": true, "crc32=cbf43926": true,
		"crc32:cbf439": true, "crc32:y/Q5Jg==": true, "crc32:cbf43926-3": true,
	} {
		d, err := digest.Parse(text)
		if d != "" || (err != nil) != malformed {
			t.Errorf("%q: got %q, %v", text, d, err)
		}
	}
}

func TestOnlyOneAlgorithmCanContradictItself(t *testing.T) {
	const d digest.Digest = "crc32:00000001"
	for other, want := range map[digest.Digest]bool{d: false, "": false, "crc32c:00000002": false, "crc32:00000002": true} {
		if d.Contradicts(other) != want || other.Contradicts(d) != want {
			t.Errorf("%q: want %t", other, want)
		}
	}
}
