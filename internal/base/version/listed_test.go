package version

import (
	"net/http"
	"testing"
	"time"

	"github.com/fetch/fetch/schemes"
)

func TestMatchesListing(t *testing.T) {
	then, web := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), http.Header{}
	for name, c := range map[string]struct {
		listed, found schemes.Info
		want          bool
	}{
		"another size":         {schemes.Info{Size: 5}, schemes.Info{Size: 6}, false},
		"an unknown size":      {schemes.Info{Size: 5}, schemes.Info{Size: -1}, true},
		"another digest":       {schemes.Info{Digest: "crc32c:00000001"}, schemes.Info{Digest: "crc32c:00000002"}, false},
		"another tag":          {schemes.Info{Version: `"1"`}, schemes.Info{Version: `"2"`}, false},
		"a tag without quotes": {schemes.Info{Version: "1"}, schemes.Info{Header: http.Header{"Etag": {`W/"1"`}}}, true},
		"an older copy":        {schemes.Info{ModTime: then}, schemes.Info{ModTime: then.Add(-time.Hour), Header: web}, false},
		"dated on demand":      {schemes.Info{ModTime: then}, schemes.Info{ModTime: then.Add(time.Hour), Header: web}, true},
		"shown in KiB":         {schemes.Info{Size: 3, Approximate: true}, schemes.Info{Size: 2500, Header: web}, true},
		"shown as no rounding": {schemes.Info{Size: 300, Approximate: true}, schemes.Info{Size: 2500, Header: web}, false},
	} {
		if got := MatchesListing(c.listed, c.found); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
