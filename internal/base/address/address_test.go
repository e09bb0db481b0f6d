package address

import "testing"

func TestIsLocal(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "app.localhost": true, "127.0.0.2": true, "::1": true,
		"": false, "notlocalhost": false, "localhost.example.org": false, "192.0.2.1": false,
	} {
		if IsLocal(host) != want {
			t.Errorf("%q: got %t", host, !want)
		}
	}
}

func TestParseOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://Example.org:443/": "https://example.org", "ftp://example.org:2121": "ftp://example.org:2121",
		"example.org": "", "https://example.org/a": "", "https://ann@example.org": "", "https://example.org?q": "", "file:///": "",
	} {
		if got, ok := ParseOrigin(text); ok != (want != "") || ok && got != want {
			t.Errorf("%q: got %q, %t", text, got, ok)
		}
	}
}
