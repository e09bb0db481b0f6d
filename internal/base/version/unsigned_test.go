package version_test

import (
	"testing"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/uri"
)

func TestOnlyASignatureIsLeftOut(t *testing.T) {
	for query, want := range map[string]string{
		"?X-Amz-Algorithm=A&X-Amz-Credential=c&X-Amz-Date=1&X-Amz-Expires=9&X-Amz-Signature=s": "",
		"?versionId=a%2Bb+c&x-amz-signature=s&partNumber=2":                                    "?versionId=a%2Bb+c&partNumber=2",
		"?AWSAccessKeyId=k&Expires=1&Signature=s&x-amz-security-token=t":                       "",
		"?generation=7&X-Goog-Date=1&X-Goog-Signature=s":                                       "?generation=7",
		"?GoogleAccessId=k&Expires=1&Signature=s":                                              "",
		"?size=large&Policy=p&Signature=s&Key-Pair-Id=k":                                       "?size=large",
		"?snapshot=5&sp=r&st=1&se=2&sv=2022-11-02&sr=b&scid=c&sig=s":                           "?snapshot=5",

		"?sig=1&id=2":             "?sig=1&id=2",
		"?st=ny&sig=1":            "?st=ny&sig=1",
		"?expires=1&signature=1":  "?expires=1&signature=1",
		"?signature=1":            "?signature=1",
		"?st=ny&sr=4326":          "?st=ny&sr=4326",
		"?policy=home&expires=1":  "?policy=home&expires=1",
		"?st=1&X-Amz-Signature=s": "?st=1",
	} {
		u, err := uri.Parse("https://ann@host/f" + query)
		if err != nil {
			t.Fatal(err)
		}
		if got := version.Unsigned(u).String(); got != "https://ann@host/f"+want {
			t.Errorf("%s: got %s", query, got)
		}
	}
}
