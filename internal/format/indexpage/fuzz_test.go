package indexpage

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch/uri"
)

func FuzzRead(f *testing.F) {
	f.Add(`<title>Index of /pub</title><pre><a href="../">Up</a> <a href="a%20b.txt">a b.txt</a> 2026-01-31 18:00 1.2K`)
	f.Add(`<base href="/pub/"><table><tr><td><a href="sub/b.bin?x=1">b</a><td>12<tr><td><a href="?page=2">Next</a></table>`)
	folder, _ := uri.Parse("https://example.org/pub/")
	f.Fuzz(func(t *testing.T, page string) {
		listing, err := Read(folder, http.Header{"Content-Type": {"text/html"}}, strings.NewReader(page), func() {})
		if err != nil {
			return
		}
		for _, entry := range listing.Entries {
			if entry.URL.Origin() != folder.Origin() || entry.Name == "" || entry.Name == "." || entry.Name == ".." {
				t.Errorf("got %q at %s", entry.Name, entry.URL)
			}
		}
	})
}
