package secret

import (
	"slices"
	"strings"
)

var (
	// A parameter whose name holds one of these words says who is asking.
	loginWords = []string{"token", "auth", "apikey", "api_key", "api-key", "accesskey", "access_key", "password", "secret", "session", "jwt", "ticket"}

	// These sign a link or limit its life, on CDNs and object stores.
	signingWords    = []string{"signature", "expire", "hmac", "policy", "credential", "nonce", "accessid", "key-pair-id"}
	signingPrefixes = []string{"x-amz-", "x-goog-", "x-xet-", "response-"}
	signingNames    = strings.Fields("e exp md5 rscd rsct s se sig sign ske skoid sks skt sktid skv sp spr sr st sv t time timestamp ts")
)

// IsLoginParam reports a query parameter that serves as a login.
func IsLoginParam(name string) bool { return holdsAny(strings.ToLower(name), loginWords) }

// IsAccessParam reports a query parameter that grants access, and does not say to what.
func IsAccessParam(name string) bool {
	name = strings.ToLower(name)
	prefixed := slices.ContainsFunc(signingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	return prefixed || slices.Contains(signingNames, name) || holdsAny(name, signingWords) || holdsAny(name, loginWords)
}

func holdsAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
