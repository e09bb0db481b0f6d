package s3test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const timeLayout = "20060102T150405Z"

var authorizationForm = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=([^/]+)/(\d{8})/([^/]+)/s3/aws4_request, ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})$`)

// authorization is what a request claims, in Signature Version 4.
type authorization struct {
	accessKey, day, region, signature string
	fields                            []string
}

func parseAuthorization(field string) (authorization, bool) {
	match := authorizationForm.FindStringSubmatch(field)
	if match == nil {
		return authorization{}, false
	}
	return authorization{accessKey: match[1], day: match[2], region: match[3], fields: strings.Split(match[4], ";"), signature: match[5]}, true
}

// coversEnough reports that the host and each of Amazon's own fields are signed.
func (a authorization) coversEnough(r *http.Request) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") && !slices.Contains(a.fields, strings.ToLower(name)) {
			return false
		}
	}
	return slices.Contains(a.fields, "host")
}

func (a authorization) sign(r *http.Request, secret string) string {
	scope := []string{a.day, a.region, "s3", "aws4_request"}
	key := []byte("AWS4" + secret)
	for _, step := range scope {
		key = keyedHash(key, step)
	}
	hashed := sha256.Sum256([]byte(a.canonicalRequest(r)))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), strings.Join(scope, "/"), hashed)
	return hex.EncodeToString(keyedHash(key, text))
}

func (a authorization) canonicalRequest(r *http.Request) string {
	lines := []string{r.Method, strings.ReplaceAll(encode(r.URL.Path), "%2F", "/"), canonicalQuery(r)}
	for _, name := range a.fields {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	lines = append(lines, "", strings.Join(a.fields, ";"), r.Header.Get("X-Amz-Content-Sha256"))
	return strings.Join(lines, "\n")
}

func canonicalQuery(r *http.Request) string {
	query := r.URL.Query()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		pairs = append(pairs, encode(name)+"="+encode(query.Get(name)))
	}
	return strings.Join(pairs, "&")
}

// encode is the specification's UriEncode.
func encode(text string) string {
	const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
	var encoded strings.Builder
	for _, b := range []byte(text) {
		if strings.IndexByte(unreserved, b) >= 0 {
			encoded.WriteByte(b)
		} else {
			fmt.Fprintf(&encoded, "%%%02X", b)
		}
	}
	return encoded.String()
}

func keyedHash(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
