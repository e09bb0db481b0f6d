package secret

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/uri"
)

func TestWhichQueryParametersMayBeCredentials(t *testing.T) {
	for query, want := range map[string]string{
		"ref=v2&private_token=abc":                                                                            "private_token",
		"JWT=a&api-key=b&X-Auth=c&pwd=d&sig=e&key=f":                                                          "JWT api-key X-Auth pwd sig key",
		"code=k3Hd82jfQpz1&t=0f3a9c21be7745d0a1b2":                                                            "code t",
		"share=3f2b8c1e-9a4d-4e7f-b6a1-0c5d2e8f7a9b":                                                          "share",
		"next=https%3A%2F%2Fh%2Fa%3Faccess_token%3Dabc":                                                       "next",
		"next=ftp://ann:secret@h/a":                                                                           "next",
		"auth_code=829173&apikey2=fish&psw=x&md5=a&expires=1&rlkey=abcdefgh":                                  "auth_code apikey2 psw expires rlkey",
		"id=ghp_abc&uid=eyJhbGciOiJIUzI1NiJ9.e30.x&t=Ab3-xY_9qK-m2Z":                                          "id uid t",
		"taxonKey=212&sort_key=name&bypass=1&tokenizer=bert&resource_id=3f2b8c1e-9a4d-4e7f-b6a1-0c5d2e8f7a9b": "",
		"a=1;token=abc":              "a",
		"x=1&k3Hd82jfQpz1==&token=1": " token",
		"author=ann&keyword=cats&code=US&t=1700000000&download=1&token=&raw":              "",
		"id=1Bx9Zk3Hd82jfQpz1&versionId=3HL4kqtJlcpXro9&ref=0f3a9c21be7745d0a1b2":         "",
		"sample=GSE123456789&date=2026-01-31T18:00&run=sample_A1_rep2&q=TheQuickBrownFox": "",
	} {
		u, err := uri.Parse("https://h/f?" + query)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(CredentialParams(u), " "); got != want {
			t.Errorf("%s: got %q; want %q", query, got, want)
		}
	}
}

func TestAParameterOfThePathMayBeACredential(t *testing.T) {
	for path, want := range map[string]string{"a.zip;jsessionid=1F2E": "jsessionid", "a.zip;type=i": ""} {
		u, _ := uri.Parse("https://h/" + path)
		if got := strings.Join(CredentialParams(u), " "); got != want {
			t.Errorf("%s: got %q; want %q", path, got, want)
		}
	}
}
