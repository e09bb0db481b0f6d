package secret

import (
	"net/http"
	"slices"
	"strings"
)

var (
	publicFields = []string{
		"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Type",
		"Dnt", "Expect", "Host", "If-Modified-Since", "If-None-Match", "If-Range", "Origin", "Pragma", "Priority", "Range",
		"Upgrade-Insecure-Requests", "User-Agent", "X-Requested-With",
	}
	// A request that is copied from a browser has these.
	publicPrefixes = []string{"Sec-Ch-", "Sec-Fetch-"}
)

// IsPublicField reports that a request's field of that canonical name is known
// to hold no secret. Any other could be a login.
func IsPublicField(name string) bool {
	return slices.Contains(publicFields, name) || slices.ContainsFunc(publicPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Portable returns those of a caller's fields that may go to any server, or nil.
func Portable(header http.Header) (portable http.Header) {
	for name, values := range header {
		plainReferer := name == "Referer" && !strings.ContainsAny(strings.Join(values, ""), "?#@")
		if name == "Host" || !IsPublicField(name) && !plainReferer {
			continue
		}
		if portable == nil {
			portable = http.Header{}
		}
		portable[name] = values
	}
	return portable
}
