package checksum_test

import (
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func parse(t *testing.T, text string) *checksum.File {
	t.Helper()
	file, err := checksum.ParseNamedFile(strings.NewReader(text), "")
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file
}

// verify checks "content" as a download of url would be, and counts the checksums that applied.
func verify(t *testing.T, text, url string) (int, error) {
	t.Helper()
	u, _ := uri.Parse(url)
	expected, err := checksum.Checks{Files: []checksum.TrustedFile{{File: parse(t, text)}}}.For(u, checksum.Given)
	if err != nil {
		return 0, err
	}
	verifier := expected.NewVerifier()
	_, _ = io.WriteString(verifier, "content")
	return len(expected.Sums()), verifier.Verify()
}

func TestEveryAlgorithmOfAnEntryCounts(t *testing.T) {
	content := []byte("content")
	for name, digits := range map[string]string{
		"BLAKE2B": fmt.Sprintf("%x", blake2b.Sum512(content)), "BLAKE2b-256": fmt.Sprintf("%x", blake2b.Sum256(content)),
		"BLAKE2S": fmt.Sprintf("%x", blake2s.Sum256(content)), "SHA512/256": fmt.Sprintf("%x", sha512.Sum512_256(content)),
		"SHA3_256": fmt.Sprintf("%x", sha3.Sum256(content)), "SHA3": fmt.Sprintf("%x", sha3.Sum512(content)),
	} {
		defaultAlgorithms := fmt.Sprintf("# SHA512 HASH\n%x  f\n# SHA256 HASH\n%s  f\n", sha512.Sum512(content), x)
		for _, layout := range []string{"# %s HASH\n%s  f\n", "%s:\n%s *f\n", "%s checksums\n---\n%s  f\n", "%s (f) = %s\n", "f %s:%s\n"} {
			right, wrong := fmt.Sprintf(layout, name, digits), fmt.Sprintf(layout, name, strings.Repeat("0", len(digits)))
			for _, text := range []string{right + defaultAlgorithms, defaultAlgorithms + right} {
				if count, err := verify(t, text, "https://host/f"); count != 3 || err != nil || parse(t, text).CheckAllUsable() != nil {
					t.Errorf("%q: %d checksums, %v", text, count, err)
				}
			}
			if _, err := verify(t, wrong+defaultAlgorithms, "https://host/f"); !errors.Is(err, checksum.ErrMismatch) {
				t.Errorf("%q passed", wrong)
			}
			sum, _ := lookup(strings.NewReader(right), "f")
			if again, err := checksum.Parse(sum.String()); again != sum || err != nil {
				t.Errorf("%s parses back as %s, %v", sum, again, err)
			}
		}
	}
}

func TestWhichLinesApplyToADownload(t *testing.T) {
	for text, want := range map[string]string{
		"f.nc " + x + " https://mirror/f.nc":                                           "",
		"f.nc sha256:" + x + " ftp://mirror/f.nc\ng.nc " + other:                       "",
		`"d/f.nc" ` + x + " doi:10.1/a/f.nc\ng.nc " + other:                            "",
		"a " + x + " https://host/d/f.nc?1\nb " + other + " https://host/d/f.nc?2":     "",
		"# BLAKE3 HASH\n" + other + "  f.nc\n# SHA256 HASH\n" + x + "  f.nc":           "",
		"# Release 1.5 of BLAKE3 for C\n" + x + "  f.nc":                               "",
		"SHA256 (f.nc) = " + base64.StdEncoding.EncodeToString(digest[:]):              "",
		x + "  d/f.nc \n" + other + "  e/f.nc \n":                                      "",
		x + "  f.nc\n" + x[1:] + "  g.nc":                                              "",
		"# BLAKE3 HASH\n" + x + "  f.nc\nSHA256 (g.nc) = " + x:                         "line 2 ",
		x + "  f.nc\n" + other[:31] + "  f.nc":                                         "line 2 ",
		x + "  f.nc\nSHA512 (f.nc) = " + x:                                             "line 2 ",
		x + "  f.nc\nMD5 (f.nc) = " + other[:32]:                                       "expected md5",
		x + "  f.nc\nf.nc " + other[:40]:                                               "expected sha1",
		"f.nc " + other + " https://mirror/f.nc\ng.nc " + x + " https://mirror/other/": "expected sha256",
	} {
		_, err := verify(t, text, "https://host/d/f.nc?1")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestEveryNameThatSha256sumWrites(t *testing.T) {
	escapes := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	for _, name := range []string{
		" a", "a ", " ", "*a", "#a", `a\b`, `a\nb`, "a\nb", "a\rb", "\ta", "caf\xe9", "stdin", "a) = (b", "a: ", "face", `"a"`, "- a", other, "a\u00a0",
	} {
		mark, escaped := "", escapes.Replace(name)
		if escaped != name {
			mark = `\`
		}
		for _, text := range []string{
			mark + x + "  " + escaped + "\n", mark + x + " *" + escaped + "\n", mark + "SHA256 (" + escaped + ") = " + x + "\n",
			x + "  " + name + "\x00", "SHA256 (" + name + ") = " + x + "\x00",
		} {
			text += other + "  a" + text[len(text)-1:]
			got := map[string]string{}
			for listed := range parse(t, text).All() {
				got[listed.Name] = fmt.Sprint(listed.Sums, listed.Err)
			}
			if len(got) != 2 || got[name] != "[sha256:"+x+"] <nil>" || got["a"] != "[sha256:"+other+"] <nil>" {
				t.Errorf("%q: got %q", text, got)
			}
		}
	}
}

func TestALineThatCannotBeUsedIsNamed(t *testing.T) {
	for _, line := range []string{
		x[1:] + "  b", x + "0  b", "g" + x[1:] + "  b", x[:30], x[:8], x, x + "b", "b", "b.iso:", "b  " + x[1:], "SHA256 (b) = " + x[1:], "SHA256 (b",
		"SHA256 (b) =", "BLAKE3 (b) = " + x, "NEWHASH (b) = " + x, "sha256sum: b: Permission denied", "<<<<<<< HEAD", "SHA256 hash of b:",
		"CertUtil: -hashfile command FAILED: 0x80070002", "Hash: SHA256 b",
	} {
		file := parse(t, "# a comment\n"+x+"  a\n"+line+"\n\n"+x+"  c\n")
		var errs []error
		for listed := range file.All() {
			errs = append(errs, listed.Err)
		}
		for _, err := range []error{file.CheckAllUsable(), errors.Join(errs...)} {
			if err == nil || !strings.Contains(err.Error(), "line 3 ") {
				t.Errorf("%q: got %v", line, err)
			}
		}
	}
}

func TestZerosAfterACrashHideNoLine(t *testing.T) {
	for _, text := range []string{x + "  a\n" + x + "  b\x00", x + "  a\n\x00\x00"} {
		if file, err := checksum.ParseNamedFile(strings.NewReader(text), ""); err == nil && file.CheckAllUsable() == nil {
			t.Errorf("%q passed", text)
		}
	}
}

func TestWhatToolsWriteAroundEntriesIsHarmless(t *testing.T) {
	texts := []string{"untrusted comment: verify with a.pub\nRWSx+/9=\nSHA256 (f.iso) = " + x, "; made by a tool\n\n" + x + "  f.iso"}
	for _, name := range []string{"PowerShell", "PowerShell list", "PowerShell CSV", "certutil", "German certutil", "gpg", "name above", "signed", "signed gpg"} {
		texts = append(texts, layouts()[name])
	}
	for _, text := range texts {
		for form, r := range testfile.Saved(text) {
			file, err := checksum.ParseNamedFile(r, "")
			if err == nil {
				err = file.CheckAllUsable()
			}
			if err != nil {
				t.Errorf("%q, %s: %v", text, form, err)
			}
		}
	}
}

func TestAnEndlessFileIsRefusedByItsLimit(t *testing.T) {
	testenv.Long(t)
	_, err := checksum.ParseNamedFile(&endless{text: "# " + strings.Repeat("x", 1<<20) + "\n"}, "")
	if !errors.Is(err, schemes.ErrTooLarge) || !strings.Contains(err.Error(), "limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}

// endless repeats its text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAFilesNameCanTellItsAlgorithm(t *testing.T) {
	for name, want := range map[string]string{
		"b2sums.txt": "blake2b", "f.iso.sha3": "sha3-512", "SHA3-512SUMS": "sha3-512", "blake2-1.0.tar.sha512": "sha512", "MD5SUMS": "sha512", "": "sha512",
	} {
		file, err := checksum.ParseNamedFile(strings.NewReader(x+x+"  f.iso"), name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := first(file.Lookup("f.iso")); got.String() != want+":"+x+x {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
