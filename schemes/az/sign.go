package az

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

func withSAS(token string) (func(*http.Request) error, error) {
	// The az command prints one in quotes, and the portal offers one at the end of a URL.
	token = strings.Trim(token, `"'`)
	if start, rest, found := strings.Cut(token, "?"); found && !strings.Contains(start, "=") {
		token = rest
	}
	// In a token that was decoded, a "+" is base64's own.
	values, err := url.ParseQuery(strings.ReplaceAll(token, "+", "%2B"))
	if err != nil || !values.Has("sig") {
		return nil, errors.New("a SAS is a query that has sig=")
	}
	query := values.Encode()
	return func(r *http.Request) error {
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+query, "&")
		return nil
	}, nil
}

func withSharedKey(account, encodedKey string) (func(*http.Request) error, error) {
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	switch {
	case err != nil:
		return nil, errors.New("the account's key is not base64")
	case account == "":
		return nil, errors.New("a key needs an AccountName")
	}
	return func(r *http.Request) error {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(signedText(account, r)))
		r.Header.Set("Authorization", "SharedKey "+account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return nil
	}, nil
}

// signedText is what a Shared Key signs.
func signedText(account string, r *http.Request) string {
	var length string
	if r.ContentLength > 0 {
		length = strconv.FormatInt(r.ContentLength, 10)
	}
	field := func(name string) string { return asSent(r.Header[name]) }
	lines := []string{
		r.Method, field("Content-Encoding"), field("Content-Language"), length, field("Content-Md5"), field("Content-Type"), "",
		field("If-Modified-Since"), field("If-Match"), field("If-None-Match"), field("If-Unmodified-Since"), field("Range"),
	}
	for _, name := range slices.SortedFunc(maps.Keys(r.Header), compareNames) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+field(name))
		}
	}
	lines = append(lines, "/"+account+r.URL.EscapedPath())
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	return strings.Join(lines, "\n")
}

// asSent joins a field's values, without the padding that net/http drops.
func asSent(values []string) string {
	trimmed := make([]string, len(values))
	for i, value := range values {
		trimmed[i] = textproto.TrimString(value)
	}
	return strings.Join(trimmed, ",")
}

// compareNames sorts as the service does: it puts "_" before the digits, and hyphens only break a tie.
func compareNames(a, b string) int {
	hyphensLast := func(name string) string { return strings.ReplaceAll(name, "-", "~") }
	return cmp.Or(strings.Compare(sortKey(a), sortKey(b)), strings.Compare(hyphensLast(a), hyphensLast(b)))
}

func sortKey(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "-", ""), "_", "!")
}
