package cookiefile

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/cookies"
)

func FuzzLoad(f *testing.F) {
	f.Add("# Netscape HTTP Cookie File\n#HttpOnly_.example.org\tTRUE\t/\tFALSE\t0\tname\tvalue\n")
	f.Fuzz(func(t *testing.T, text string) {
		jar, _ := cookiejar.New(nil)
		_ = Load(strings.NewReader(text), jar)
		header := http.Header{}
		cookies.Send(jar, &url.URL{Scheme: "https", Host: "example.org", Path: "/"}, header)
		if strings.ContainsAny(header.Get("Cookie"), "\r\n\x00") {
			t.Errorf("the field is %q", header.Get("Cookie"))
		}
	})
}
