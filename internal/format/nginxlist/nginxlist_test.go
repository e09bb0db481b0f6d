package nginxlist_test

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/nginxlist"
	"github.com/fetch/fetch/uri"
)

func FuzzRead(f *testing.F) {
	const folder = "https://example.org/pub/"
	f.Add(`[{"name":"a","type":"file","mtime":"Mon, 02 Jan 2006 15:04:05 GMT","size":1}]`)
	f.Add(`<list><directory mtime="2006-01-02T15:04:05Z">d</directory></list>`)
	f.Add(`<list><directory mtime="2006-01-02T15:04:05Z">..</directory></list>`)
	u, _ := uri.Parse(folder)
	f.Fuzz(func(t *testing.T, text string) {
		listing, err := nginxlist.Read(u, []byte(text), strings.NewReader(text), func() {})
		if err != nil {
			return
		}
		for _, e := range listing.Entries {
			if !strings.HasPrefix(e.URL.String(), folder) || e.Name == "" || e.Name == ".." || strings.Contains(e.Name, "/") {
				t.Errorf("got %q at %s", e.Name, e.URL)
			}
		}
	})
}
