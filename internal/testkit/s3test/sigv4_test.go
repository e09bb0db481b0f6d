package s3test

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// The examples are those of "Signature Calculations for the Authorization Header", in S3's API reference.
func TestSignaturesMatchAmazonsExamples(t *testing.T) {
	const (
		secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
		common = "x-amz-content-sha256;x-amz-date"
	)
	for _, example := range []struct {
		method, target, signed, signature string
		fields                            map[string]string
	}{
		{
			http.MethodGet, "/test.txt", "host;range;" + common,
			"f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41", map[string]string{"Range": "bytes=0-9"},
		},
		{
			http.MethodPut, "/test$file.text", "date;host;" + common + ";x-amz-storage-class",
			"98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd", map[string]string{
				"Date": "Fri, 24 May 2013 00:00:00 GMT", "X-Amz-Storage-Class": "REDUCED_REDUNDANCY",
				"X-Amz-Content-Sha256": "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
			},
		},
		{http.MethodGet, "/?lifecycle", "host;" + common, "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543", nil},
		{http.MethodGet, "/?prefix=J&max-keys=2", "host;" + common, "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7", nil},
	} {
		r := httptest.NewRequest(example.method, "http://examplebucket.s3.amazonaws.com"+example.target, nil)
		r.Header.Set("X-Amz-Date", "20130524T000000Z")
		r.Header.Set("X-Amz-Content-Sha256", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855")
		for name, value := range example.fields {
			r.Header.Set(name, value)
		}
		claimed, ok := parseAuthorization("AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request," +
			"SignedHeaders=" + example.signed + ",Signature=" + example.signature)
		if got := claimed.sign(r, secret); !ok || !claimed.coversEnough(r) || got != example.signature {
			t.Errorf("%s: got %s for\n%s", example.target, got, claimed.canonicalRequest(r))
		}
	}
}
