package htmlpage

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func FuzzGuard(f *testing.F) {
	f.Add("\ufeff <!doctype html><title>Sign in</title>", "text/html", "")
	f.Add("\x1f\x8b", "application/zip", "gzip")
	u, _ := uri.Parse("https://example.org/a.zip")
	f.Fuzz(func(t *testing.T, body, mediaType, coding string) {
		info := schemes.Info{URL: u, Size: -1, MediaType: mediaType, Header: http.Header{"Content-Encoding": {coding}}}
		err := (&Guard{Name: "a.zip"}).Check(info, strings.NewReader(body))
		if err != nil && (!errors.Is(err, fault.AcceptPage) || len(err.Error()) > 3*maxShownTitle) {
			t.Errorf("got %v", err)
		}
	})
}
