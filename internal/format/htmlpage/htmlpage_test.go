package htmlpage

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestWhatTheGuardRefuses(t *testing.T) {
	const page, html = "<!DOCTYPE html><title>Log in</title>", "text/html"
	u, _ := uri.Parse("https://example.org/")
	for name, c := range map[string]struct {
		file, mediaType, body string
		// old, if set, is the content of the file that would be replaced.
		old               string
		isListed, refused bool
	}{
		"data":                          {file: "a.zip", body: "PK"},
		"data that is labelled as HTML": {file: "a.zip", mediaType: html, body: "PK"},
		"a page for data":               {file: "a.zip", body: page, refused: true},
		"a page after a warning":        {file: "a.zip", mediaType: html, body: "Notice: x" + page, refused: true},
		"an empty page for data":        {file: "a.zip", mediaType: html, refused: true},
		"a page for a page":             {file: "a.html", mediaType: html, body: page, old: "data"},
		"a page with no extension":      {file: "a", mediaType: html, body: page},
		"text that holds a page":        {file: "a.txt", mediaType: "text/plain", body: page},
		"a page for text":               {file: "a.txt", mediaType: html, body: page, refused: true},
		"a page over data":              {file: "a", mediaType: html, body: page, old: "data", refused: true},
		"a page over a page":            {file: "a", mediaType: html, body: page, old: page},
		"a listed page over data":       {file: "a", mediaType: html, body: page, old: "data", isListed: true},
	} {
		info := schemes.Info{URL: u, MediaType: c.mediaType, Size: int64(len(c.body)), Header: http.Header{}}
		guard := Guard{Name: c.file}
		if c.old != "" {
			guard.Replaced = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(c.old)), nil }
		}
		if c.isListed {
			guard.ListedSize = info.Size
		}
		if err := guard.Check(info, strings.NewReader(c.body)); errors.Is(err, fault.AcceptPage) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLinksAreResolved(t *testing.T) {
	base, _ := uri.Parse("https://example.org/d/")
	for page, want := range map[string][]string{
		`<a href="a">x</a><area href="../b">`:                  {"/d/a", "/b"},
		`<base href="/e/"><base href="/f/"><a href="a">`:       {"/e/a"},
		`<a name="top"><a href="http://["><a href=a href=b>`:   {"/d/a"},
		`<!-- <a href="a"> --><script>'<a href="b">'</script>`: nil,
	} {
		var got []string
		for link, err := range Links(strings.NewReader(page), base) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, link.URL.Path())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", page, got)
		}
	}
}
