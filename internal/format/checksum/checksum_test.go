package checksum_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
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
	file, err := checksum.ParseNamedFile(r, "")
	if err != nil {
		return checksum.Sum{}, err
	}
	return first(file.Lookup(path))
}

func first(sums []checksum.Sum, err error) (checksum.Sum, error) {
	if err != nil {
		return checksum.Sum{}, err
	}
	return sums[0], nil
}

func grouped(digits string, size int) string {
	var groups []string
	for group := range slices.Chunk([]byte(strings.ToUpper(digits)), size) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, " ")
}

func certutil(name, digits string) string {
	return "SHA256 hash of " + name + ":\n" + digits + "\nCertUtil: -hashfile command completed successfully.\n"
}

func powerShellList(name, digits string) string {
	return "\nAlgorithm : SHA256\nHash      : " + digits + "\nPath      : C:\\out\\" + name + "\n"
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
		"longest first":    "MD5 (f.iso) = " + other[:32] + "\nSHA256 (f.iso) = " + x + "\nSHA1 (f.iso) = " + other[:40] + "\n",
		"name first":       "g.iso  " + other + "\nf.iso  " + x + "\n",
		"name, colon":      "g.iso: " + other + "\nf.iso: " + x + "\n",
		"name, equals":     "g.iso = " + other + "\nf.iso = " + x + "\n",
		"name, algorithm":  "g.iso sha256:" + other + "\nf.iso sha256:" + x + "\n",
		"name above":       "g.iso:\n" + other + "\n\nf.iso:\n" + x + "\n",
		"a heading":        "The checksum of release 2.1:\n" + x + "\n",
		"a label":          "SHA-256: " + x + "\n",
		"beside prose":     "Fingerprint: " + grouped(other[:40], 4) + "\ncommit " + other[:40] + "\n" + x + "\n",
		"gpg":              "g.iso: " + grouped(other, 8) + "\nout/f.iso: " + grouped(x[:56], 8) + "\n           " + x[56:] + "\n",
		"gpg, a long name": "g.iso: \n" + grouped(other, 8) + "\nf.iso: \n" + grouped(x, 8) + "\n",
		"gpg, stdin":       grouped(x[:32], 8) + "\n " + grouped(x[32:], 8) + "\n",
		"gpg, all":         "f.iso:    MD5 = " + grouped(other[:32], 2) + "\nf.iso: \nSHA256 = " + grouped(x[:56], 8) + "\n    " + x[56:] + "\nf.iso: WHIRLPOOL = " + other + other + "\n",
		"certutil":         certutil("g.iso", other) + certutil(`C:\out\f.iso`, x),
		"old certutil":     certutil("file g.iso", grouped(other, 2)) + certutil("file f.iso", grouped(x, 2)),
		"German certutil":  "SHA256-Hash von f.iso:\n" + x + "\nCertUtil: -hashfile-Befehl wurde erfolgreich ausgeführt.\n",
		"PowerShell list":  powerShellList("g.iso", other) + powerShellList("f.iso", x[:50]+"\n            "+x[50:]),
		"PowerShell CSV":   `"Algorithm","Hash","Path"` + "\n" + `"SHA256","` + x + `","C:\out\f.iso"` + "\n",
		"signed gpg": "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n- -g.iso: " + other + "\nf.iso: " + grouped(x, 8) +
			"\n-----BEGIN PGP SIGNATURE-----\n\niQIzBAEBCAAdFiEE\n=abcd\n-----END PGP SIGNATURE-----\n",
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
		"f.iso: RMD160 = " + grouped(x[:40], 4): "no checksum",
		"BLAKE3 (f.iso) = " + x:                 "no checksum",
		"f.iso: " + grouped(x[:48], 8):          "no checksum",
		"# f.iso " + x:                          "no checksum",
		certutil("g.iso", x):                    "no entry for f.iso",
		"g.iso: " + grouped(x, 8):               "no entry for f.iso",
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

func TestOnlyAFileWithOneEntryTakesAnotherName(t *testing.T) {
	for text, want := range map[string]string{
		x + "  f-2.1.iso": "f.iso f-2.1.iso",
		x:                 "f.iso",
		"MD5 (g.iso) = " + other[:32] + "\nSHA256 (g.iso) = " + x: "f.iso g.iso",
		x + "  f-2.1.iso\n" + x + "  g.iso":                       "f-2.1.iso g.iso",
		x + "\n" + other:                                          "",
	} {
		file, err := checksum.ParseNamedFile(strings.NewReader(text), "")
		if err != nil {
			t.Fatal(err)
		}
		listed := slices.DeleteFunc([]string{"f.iso", "f-2.1.iso", "g.iso"}, func(name string) bool {
			sum, _ := first(file.For("f.iso").Lookup("pub/" + name))
			return sum.String() != "sha256:"+x
		})
		if got := strings.Join(listed, " "); got != want {
			t.Errorf("%q: lists %q; want %q", text, got, want)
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
