package filename

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestSafeChangesOnlyWhatItMust(t *testing.T) {
	for _, c := range [][3]string{
		{"libstdc++ v1 é.zip", "libstdc++ v1 é.zip", "libstdc++ v1 é.zip"},
		{"a/b", "a_b", "a_b"},
		{"..", "_%2E%2E", "_%2E%2E"},
		{"a\x1b[2J\n", "a%1B[2J%0A", "a%1B[2J%0A"},
		{"caf\xe9", "caf%E9", "caf%E9"},
		{"a\u202egpj.exe", "a%E2%80%AEgpj.exe", "a%E2%80%AEgpj.exe"},
		{`a:b\c?.`, `a:b\c?.`, "a%3Ab%5Cc%3F%2E"},
		{"nul.txt", "nul.txt", "_nul.txt"},
		{"COM1", "COM1", "_COM1"},
		{"COM10", "COM10", "COM10"},
	} {
		if unix, windows := safe(c[0], rules{}), safe(c[0], rules{windows: true}); unix != c[1] || windows != c[2] {
			t.Errorf("%q: got %q and, on Windows, %q", c[0], unix, windows)
		}
	}
}

func TestBytesAreKeptButNotControls(t *testing.T) {
	for name, want := range map[string]string{"caf\xe9": "caf\xe9", "\x95\\": "\x95\\", "\xe9\x1b/\u009b": "\xe9%1B_%C2%9B"} {
		if got := safe(name, rules{anyBytes: true}); got != want {
			t.Errorf("%q: got %q", name, got)
		}
	}
}

func TestLongNamesKeepTheirExtensionAndStayApart(t *testing.T) {
	stem := strings.Repeat("é", 300)
	a, b := Safe(stem+"a.tar.gz"), Safe(stem+"b.tar.gz")
	if a == b || len(a) > MaxLength || !utf8.ValidString(a) || !strings.HasSuffix(a, ".tar.gz") {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestNumbered(t *testing.T) {
	for name, want := range map[string]string{"a.tar.gz": "a.2.tar.gz", "a.b.iso": "a.b.2.iso", "README": "README.2", ".profile": ".profile.2"} {
		if got := Numbered(name, 2); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

var dispositions = map[string]string{
	`attachment`:                                            "",
	`attachment; filename*=UTF-8''a%20b.zip`:                "a b.zip",
	`inline; filename="x"; FILENAME*=iso-8859-1'fr'caf%E9`:  "café",
	`attachment; filename*=unknown''x; filename="fallback"`: "fallback",
	`filename=a.7z`:                                         "a.7z",
	`attachment; filename=a b.png`:                          "a b.png",
	`attachment; filename="a b.txt`:                         "a b.txt",
	`attachment; filename="a;\"b\".txt"; size=1`:            `a;"b".txt`,
	`attachment; filename="../../etc/passwd"`:               "passwd",
	`attachment; filename="C:\temp\a.txt"`:                  "a.txt",
}

func TestFromDisposition(t *testing.T) {
	for header, want := range dispositions {
		if got := FromDisposition(header); got != want {
			t.Errorf("%s: got %q; want %q", header, got, want)
		}
	}
}

func FuzzFromDisposition(f *testing.F) {
	for header := range dispositions {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		name := Safe(FromDisposition(header))
		if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." || len(name) > MaxLength || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			t.Errorf("got the name %q", name)
		}
	})
}
