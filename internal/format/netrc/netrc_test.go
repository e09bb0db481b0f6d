package netrc_test

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/netrc"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/uri"
)

const file = `# logins
default login anonymous password x
machine spaces login u password "two words"
machine hash login u password ab#cd # a comment
machine quote login u password ab"cd
macdef init
machine macro login no password no

MACHINE Token.Example
  password tok
machine two login ann password a
machine two login bob password b
machine two:2121 login port password p
`

func TestLookupHoweverTheFileWasSaved(t *testing.T) {
	for form, r := range testfile.Saved(file) {
		logins, err := netrc.Parse(r)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		for authority, want := range map[string]string{
			"spaces": "u:two words", "hash": "u:ab#cd", "quote": `u:ab"cd`, "token.example": ":tok", "me@token.example": "me:tok",
			"two": "ann:a", "bob@two": "bob:b", "eve@two": ":", "two:2121": "port:p", "macro": "anonymous:x",
		} {
			u, _ := uri.Parse("ftp://" + authority)
			if got, _ := logins.Lookup(u); got.User+":"+got.Password != want {
				t.Errorf("%s, %s: got %v; want %s", form, authority, got, want)
			}
		}
	}
}

func TestErrorGivesTheLineNumberAndNotItsText(t *testing.T) {
	for _, text := range []string{"machine h\npassword a secret", "machine h\npassword \"secret", "\npassword secret", "machine secret\nlogin"} {
		if _, err := netrc.Parse(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "line 2:") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
