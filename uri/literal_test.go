package uri_test

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/uri"
)

var literal = uri.Parser{Literal: true, Charset: uri.Latin1}

func FuzzAKeySurvivesEveryWayToItsURL(f *testing.F) {
	for _, key := range []string{"", "/", "a/../x", "./", "a//b", "dt=10%3A00", "%2E%2E", "n#1", "q?x", "a+b ", "a\tb\n", `a\b@c`, "日本", "\xff\x1b"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		text := "store://ann:pw@b:9/" + key
		typed, err := literal.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		root, _ := literal.Parse("store://ann:pw@b:9")
		for _, u := range []*uri.URL{typed, root.Join(key), root.Join(strings.Split(key, "/")...)} {
			if *u != *typed || u.String() != text || strings.Join(u.Segments(), "/") != key || u.HasQuery() || u.HasFragment() {
				t.Errorf("%q became %q, with the path %s", text, u, u.Path())
			}
		}
	})
}

func TestAKeyIsShownAsTypedButSafely(t *testing.T) {
	u, _ := literal.Parse("store://ann:pw@b/ü a/../%3A?x=1#y\x1b\n\u202e\xff")
	const want = "store://ann:***@b/ü a/../%3A?x=1#y%1B%0A%E2%80%AE%FF"
	if u.Redacted() != want {
		t.Errorf("got %q", u.Redacted())
	}
}

func TestKeysRelativeToABase(t *testing.T) {
	base, _ := literal.Parse("store://b/%41/../list")
	for reference, want := range map[string]string{
		"":           "store://b/%41/../list",
		"../n#1":     "store://b/%41/../../n#1",
		"/q?x":       "store://b/q?x",
		"//c/a b":    "store://c/a b",
		" STORE://c": "store://c",
	} {
		u, err := literal.Resolve(base, reference)
		if err != nil || u.String() != want {
			t.Errorf("%q: got %v, %v", reference, u, err)
		}
	}
}

func TestAKeyNeedsAHostBeforeIt(t *testing.T) {
	for _, text := range []string{"key", "store:key", "store:/key", "store://b?x/key", "store://b#x", "store://b:x/key", "store://b/" + strings.Repeat("k", uri.MaxLength)} {
		u, err := literal.Parse(text)
		if err == nil {
			t.Errorf("%.20q became %.20q", text, u)
		}
	}
}
