package cookies

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
)

func TestACookieIsSentAsItWasSet(t *testing.T) {
	u, _ := url.Parse("https://h/a%20b/f")
	for name, c := range map[string]struct {
		set  []string
		want string
	}{
		"plain":                    {[]string{"a=1", "b=2; Secure"}, "a=1; b=2"},
		"JSON":                     {[]string{`a={"x": [1,2]}`}, `a={"x": [1,2]}`},
		"quoted":                   {[]string{`a="x y"`}, `a="x y"`},
		"an odd name":              {[]string{"a[b]=é"}, "a[b]=é"},
		"an encoded path":          {[]string{"a=1; Path=/a%20b"}, "a=1"},
		"another path":             {[]string{"a=1; Path=/c"}, ""},
		"deleted by an old date":   {[]string{"a=1", "a=; Expires=Thu, 01-Jan-70 00:00:01 GMT"}, ""},
		"no name":                  {[]string{"=1", "a"}, ""},
		"with a control character": {[]string{"a=1\r\nX: y"}, ""},
	} {
		jar, _ := cookiejar.New(nil)
		Keep(jar, u, http.Header{"Set-Cookie": c.set})
		header := http.Header{}
		Send(jar, u, header)
		if got := header.Get("Cookie"); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestMergePrefersTheFirst(t *testing.T) {
	got := Merge([]*http.Cookie{New("a", "1")}, []*http.Cookie{New("a", "2"), New("b", "3")})
	if fmt.Sprint(got) != "[a=1 b=3]" {
		t.Errorf("got %v", got)
	}
}
