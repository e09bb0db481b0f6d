package reason

import (
	"strings"
	"testing"
)

var cases = []struct{ mediaType, body, want string }{
	{"application/json", `{"documentation_url": "x", "message": "Bad credentials"}`, "Bad credentials"},
	{"", "\ufeff" + `{"error": {"code": 403, "Message": "Out of\nquota."}}`, "Out of quota"},
	{"application/json", `{"error": "invalid_grant", "error_description": "It has expired"}`, "It has expired"},
	{"application/json", `{"errors": [{"code": "DENIED", "message": "No pull access"}]}`, "No pull access"},
	{"application/json", `{"token": "for nobody's eyes"}`, ""},
	{"application/xml", `<?xml version="1.0"?><Error><Code>Expired</Code><Message>Too late</Message><StringToSign>x</StringToSign></Error>`, "Expired: Too late"},
	{"text/xml", `<d:error xmlns:d="DAV:" xmlns:s="s"><s:message>It is locked</s:message></d:error>`, "It is locked"},
	{"text/html", `<title>403 Forbidden</title><script>x</script><h1>Forbidden</h1><p>Not <b>for</b> you &amp; yours</p><p>Footer</p>`, "403 Forbidden: Not for you & yours"},
	{"text/plain", "Down for\r\nrepairs\n", "Down for repairs"},
	{"text/plain", strings.Repeat("word ", 100), strings.Repeat("word ", 39) + "word..."},
	{"text/plain", strings.Repeat("字", 100), strings.Repeat("字", 66) + "..."},
	{"image/gif", "GIF89a", ""},
	{"text/plain", "a\x00b", ""},
}

func TestReasons(t *testing.T) {
	for _, c := range cases {
		if got := Shorten(Of([]byte(c.body), c.mediaType)); got != c.want {
			t.Errorf("%q gave %q; want %q", c.body, got, c.want)
		}
	}
}

func FuzzOf(f *testing.F) {
	for _, c := range cases {
		f.Add(c.body, c.mediaType)
	}
	f.Fuzz(func(t *testing.T, body, mediaType string) {
		if got := Shorten(Of([]byte(body), mediaType)); len(got) > MaxLength+len("...") || strings.ContainsAny(got, "\r\n") {
			t.Errorf("got %q", got)
		}
	})
}
