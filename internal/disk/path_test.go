package disk

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/uri"
)

func TestPath(t *testing.T) {
	for _, c := range []struct{ url, unix, windows string }{
		{"file:///data/a", "/data/a", `\data\a`},
		{"file:/data/a", "/data/a", `\data\a`},
		{"file://LOCALHOST/data/a", "/data/a", `\data\a`},
		{"file:///C:/t/a", "/C:/t/a", `C:\t\a`},
		{"file://C:/t/a", "/C:/t/a", `C:\t\a`},
		{"file://srv/share/a", "three slashes", `\\srv\share\a`},
		{"file:////srv/share/a", "//srv/share/a", `\\srv\share\a`},
		{"file:///a%20%231%3F50%25/b%2520c", "/a #1?50%/b%20c", `\a #1?50%\b%20c`},
		{"file:///a%2Fb", "cannot hold a separator", "cannot hold a separator"},
		{"file:///a%5Cb", `/a\b`, "cannot hold a separator"},
		{"file:///a?b", "%3F", "%3F"},
	} {
		u, err := uri.Parse(c.url)
		if err != nil {
			t.Fatal(err)
		}
		for windows, want := range map[bool]string{false: c.unix, true: c.windows} {
			if got, err := toPath(u, windows); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s, windows %t: got %q, %v; want %q", c.url, windows, got, err, want)
			}
		}
	}
}

func TestURLLeadsBackToItsPath(t *testing.T) {
	for path, windows := range map[string]bool{"/a #1?50%/b%20c\\\xe9": false, `C:\t\a #b`: true, `\\srv\share\a`: true} {
		u, err := fromPath(path, windows)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := toPath(u, windows); got != path {
			t.Errorf("%q: got %s, and then %q, %v", path, u, got, err)
		}
	}
}
