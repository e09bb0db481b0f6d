package az

import (
	"testing"
)

func FuzzConnectionString(f *testing.F) {
	f.Add("DefaultEndpointsProtocol=https;AccountName=a;AccountKey=YQ==;EndpointSuffix=core.windows.net")
	f.Add("UseDevelopmentStorage=true;BlobEndpoint=http://127.0.0.1:1/a;SharedAccessSignature=sig=x")
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := parseConnectionString(text).address(); err == nil && u.Scheme() != "http" && u.Scheme() != "https" {
			t.Errorf("the address is %s", u)
		}
	})
}
