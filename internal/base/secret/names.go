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

var (
	// A parameter whose name holds one of these words says who is asking.
	loginWords = []string{"token", "auth", "apikey", "api_key", "api-key", "accesskey", "access_key", "password", "secret", "session", "jwt", "ticket"}
	// dropLookalikes removes the ordinary words that start like a login word, such as "author" and "tokenizer".
	dropLookalikes = strings.NewReplacer("authoris", "auth", "authoriz", "auth", "author", " ", "tokenis", " ", "tokeniz", " ")

	// These sign a link or limit its life, on CDNs and object stores.
	signingWords    = []string{"signature", "expire", "hmac", "policy", "credential", "nonce", "accessid", "key-pair-id"}
	signingPrefixes = []string{"x-amz-", "x-goog-", "x-xet-", "response-"}
	signingNames    = strings.Fields("e exp md5 rscd rsct s se sig sign ske skoid sks skt sktid skv sp spr sr st sv t time timestamp ts")
)

// IsLoginParam reports a query parameter that serves as a login.
func IsLoginParam(name string) bool {
	name = strings.ToLower(name)
	return holdsAny(name, loginWords) && holdsAny(dropLookalikes.Replace(name), loginWords)
}

// IsAccessParam reports a query parameter that grants access, and does not choose the file. It errs on the
// side of false, since two URLs that differ only in such parameters are taken for one resource.
func IsAccessParam(name string) bool {
	name = strings.ToLower(name)
	prefixed := slices.ContainsFunc(signingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	isSigning := prefixed || slices.Contains(signingNames, name) || holdsAny(name, signingWords)
	return isSigning || IsLoginParam(name)
}

func holdsAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
