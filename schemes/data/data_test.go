package data

import (
	"encoding/json"
	"io"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func read(t testing.TB, url string) (mediaType, content string, err error) {
	u, err := uri.Parse(url)
	if err != nil || u.Scheme() != "data" {
		return "", "", io.EOF
	}
	resp, err := open(t.Context(), &schemes.Request{URL: u})
	if err != nil {
		return "", "", err
	}
	bytes, err := io.ReadAll(resp.Body)
	if int64(len(bytes)) != resp.Info.Size {
		t.Errorf("%q: got %d bytes, and the size %d", url, len(bytes), resp.Info.Size)
	}
	return resp.Info.MediaType, string(bytes), err
}

func field[T string | []byte](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value) // a missing one is empty
	return value
}

func TestWebPlatformTests(t *testing.T) {
	for _, c := range testenv.ConformanceJSON[[3]json.RawMessage](t, "wpt-data-urls/data-urls.json") {
		mediaType, content, err := read(t, field[string](c[0]))
		if (err != nil) != (string(c[1]) == "null") || mediaType != field[string](c[1]) || content != string(field[[]byte](c[2])) {
			t.Errorf("%s: got %q, %q, %v; want %s, %s", c[0], mediaType, content, err, c[1], c[2])
		}
	}
	for _, c := range testenv.ConformanceJSON[[2]json.RawMessage](t, "wpt-data-urls/base64.json") {
		_, content, err := read(t, "data:;base64,"+field[string](c[0]))
		if (err != nil) != (string(c[1]) == "null") || content != string(field[[]byte](c[1])) {
			t.Errorf("%s: got %q, %v; want %s", c[0], content, err, c[1])
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(`text/HTML; a="b\"c";a=d;base64,aGk=`)
	f.Add(",a%20b#c")
	f.Fuzz(func(t *testing.T, text string) {
		if mediaType, _, err := read(t, "data:"+text); err == nil && normaliseMediaType(mediaType) != mediaType {
			t.Errorf("%q is not in its normal form", mediaType)
		}
	})
}
