package netrc

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func FuzzParse(f *testing.F) {
	f.Add("machine example.org login ann password \"a \\\" b\"\nmacdef x\ny\n\ndefault login bob password c")
	u, _ := uri.Parse("ftp://example.org/")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		if login, found := file.Lookup(u); !found && login != (schemes.Credential{}) {
			t.Errorf("got %q, though none was found", login.User)
		}
	})
}
