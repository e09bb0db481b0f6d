package checksum_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

var (
	digest = sha256.Sum256([]byte("content"))
	x      = fmt.Sprintf("%x", digest)
	other  = strings.Repeat("0", 64)
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		x: "sha256:" + x, " SHA-256:" + strings.ToUpper(x) + "\n": "sha256:" + x, "sha-256=" + x: "sha256:" + x,
		"sha256-" + base64.StdEncoding.EncodeToString(digest[:]): "sha256:" + x,
		x[:32]: "md5:" + x[:32], x[:40]: "sha1:" + x[:40], x + x: "sha512:" + x + x,
	} {
		if got, err := checksum.Parse(text); got.String() != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "sha256:", x[1:], "sha256:" + x[:32], "crc32:00000000", "sha256-" + x, "g" + x[1:]} {
		if got, err := checksum.Parse(text); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func lookup(r io.Reader, path string) (checksum.Sum, error) {
	file, err := checksum.ParseFile(r)
	if err != nil {
		return checksum.Sum{}, err
	}
	return file.Lookup(path)
}

func layouts() map[string]string {
	return map[string]string{
		"GNU":              other + "  g.iso\n" + x + "  f.iso\n",
		"binary":           x + " *f.iso\n",
		"dot":              x + "  ./f.iso\n",
		"capitals":         strings.ToUpper(x) + "  f.iso\n",
		"BSD":              "SHA256 (f.iso) = " + x + "\n",
		"OpenSSL":          "SHA2-256(/build/out/f.iso)= " + x + "\n",
		"PowerShell":       "Algorithm Hash Path\n--------- ---- ----\nSHA256 " + strings.ToUpper(x) + ` C:\out\f.iso` + "\n",
		"alone":            x + "\n",
		"stdin":            x + "  -\n",
		"exact name first": other + "  old/f.iso\n" + x + "  f.iso\n",
		"strongest wins":   "MD5 (f.iso) = " + other[:32] + "\nSHA256 (f.iso) = " + x + "\nSHA1 (f.iso) = " + other[:40] + "\n",
		"signed": "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# f.iso: 1000 bytes\nSHA256 (f.iso) = " + x +
			"\n-----BEGIN PGP SIGNATURE-----\n\niQIzBAEBCAAdFiEE\n-----END PGP SIGNATURE-----\n",
	}
}

func TestEveryLayoutHoweverItWasSaved(t *testing.T) {
	for layout, text := range layouts() {
		for form, r := range testfile.Saved(text) {
			if got, err := lookup(r, "pub/f.iso"); got.String() != "sha256:"+x {
				t.Errorf("%s, %s: got %s, %v", layout, form, got, err)
			}
		}
	}
}

func TestVerifyingNothingIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "no checksum",
		"<html>Not found</html>":                "no checksum",
		x + "  g.iso":                           "no entry for f.iso",
		x + "  f.iso\n" + other + "  f.iso":     "several different",
		x + "  a/f.iso\n" + other + "  b/f.iso": "several different",
		x + "\n" + other:                        "several different",
	} {
		if _, err := lookup(strings.NewReader(text), "f.iso"); !errors.Is(err, checksum.ErrMismatch) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestEveryChecksumCountsAndOnlyATrustedOnePermits(t *testing.T) {
	right, _ := checksum.Parse(x)
	wrong, _ := checksum.Parse(strings.Repeat("0", 32))
	var none checksum.Expected
	servers := none.With(right, checksum.Trust{})
	for name, c := range map[string]struct {
		expected           checksum.Expected
		want               error
		replace, downgrade bool
	}{
		"a server's":            {expected: servers},
		"a secure server's":     {expected: none.With(right, checksum.Trust{Secure: true}), downgrade: true},
		"plain sums":            {expected: none.With(right, checksum.Trust{FromCaller: true}), replace: true},
		"a zero one":            {expected: servers.With(checksum.Sum{}, checksum.Given)},
		"a wrong one and right": {none.With(wrong, checksum.Given).With(right, checksum.Trust{}), checksum.ErrMismatch, true, true},
		"a right one and wrong": {servers.With(wrong, checksum.Given), checksum.ErrMismatch, true, true},
	} {
		verifier := c.expected.NewVerifier()
		_, _ = io.WriteString(verifier, "content")
		err := verifier.Verify()
		if !errors.Is(err, c.want) || c.expected.MayReplace() != c.replace || c.expected.MayDowngrade() != c.downgrade {
			t.Errorf("%s: got %v, from %+v", name, err, c.expected)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	for _, text := range layouts() {
		f.Add(text, "f.iso")
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		sum, err := lookup(strings.NewReader(text), path)
		if again, _ := checksum.Parse(sum.String()); sum.IsZero() == (err == nil) || again != sum {
			t.Errorf("got %s, %v, which parses back as %s", sum, err, again)
		}
	})
}
