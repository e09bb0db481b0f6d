package version

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/uri"
)

// signing is one service's way to sign a link. Its names are in lower case.
type signing struct {
	signature string
	// marks are the terms of which one must be there, to show that it is this service's.
	marks []string
	// terms are the parameters that go with the signature, or those with that prefix.
	terms  []string
	prefix string
}

var signings = []signing{
	{signature: "x-amz-signature", prefix: "x-amz-"},
	{signature: "x-goog-signature", prefix: "x-goog-"},
	{ // the older links of S3 and Google, and those of their CDNs
		signature: "signature",
		marks:     strings.Fields("awsaccesskeyid googleaccessid keyname key-pair-id"),
		terms:     strings.Fields("expires awsaccesskeyid x-amz-security-token googleaccessid keyname urlprefix key-pair-id policy hash-algorithm"),
	},
	{ // Azure
		signature: "sig",
		marks:     strings.Fields("sv se"),
		terms:     strings.Fields("sv se st sp sr si sip spr ss srt sdd ses skoid sktid skt ske sks skv skdutid sduoid saoid suoid scid"),
	},
}

// Unsigned returns u without the signature of S3, Google, Azure or CloudFront,
// and with the rest spelled as it was. Names such as "sig" and "st" can choose
// the content elsewhere, so they go only if they make up such a signature.
func Unsigned(u *uri.URL) *uri.URL {
	if !u.HasQuery() || !isHTTP(u) {
		return u
	}
	pairs := strings.Split(u.Query(), "&")
	count := len(pairs)
	for _, s := range signings {
		if s.signed(pairs) {
			pairs = slices.DeleteFunc(pairs, func(pair string) bool { return s.isSignature(pair) || s.isTerm(pair) })
		}
	}
	switch len(pairs) {
	case count:
		return u
	case 0:
		return u.WithoutQuery()
	}
	unsigned, err := u.Resolve("?" + strings.Join(pairs, "&"))
	if err != nil {
		return u
	}
	return unsigned
}

func (s signing) signed(pairs []string) bool {
	isMark := func(pair string) bool { return slices.Contains(s.marks, nameIn(pair)) }
	return slices.ContainsFunc(pairs, s.isSignature) && (s.marks == nil || slices.ContainsFunc(pairs, isMark))
}

func (s signing) isSignature(pair string) bool { return nameIn(pair) == s.signature }

func (s signing) isTerm(pair string) bool {
	name := nameIn(pair)
	return slices.Contains(s.terms, name) || s.prefix != "" && strings.HasPrefix(name, s.prefix)
}

func isHTTP(u *uri.URL) bool { return u.Scheme() == "http" || u.Scheme() == "https" }

func nameIn(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return strings.ToLower(uri.Unescape(name))
}

// Shareable returns u without its password, signature and fragment. On the web, the user name goes too, since it may be a token.
func Shareable(u *uri.URL) *uri.URL {
	u = Unsigned(u).WithUser(u.User(), "").WithoutFragment()
	if isHTTP(u) {
		return u.WithoutUser()
	}
	return u
}

// LocationSize is the length of the hash that [Location] returns, in bytes.
const LocationSize = 8

// Location identifies the resource that answered a request for asked. It is empty
// if that is the one asked for. The host does not count, since mirrors share a path,
// and nor do signatures, which differ from one redirect to the next.
func Location(asked, found *uri.URL) string {
	if asked.Path() == found.Path() && asked.Query() == found.Query() {
		return ""
	}
	name := resourceName(found)
	if name == resourceName(asked) {
		return ""
	}
	digest := sha256.Sum256([]byte(name))
	return hex.EncodeToString(digest[:LocationSize])
}

func resourceName(u *uri.URL) string {
	parts := []string{uri.Unescape(u.Path())}
	for _, param := range Unsigned(u).Params() {
		if !secret.IsAccessParam(param.Name) {
			parts = append(parts, param.Name+"="+param.Value)
		}
	}
	return strings.Join(parts, "\x00")
}
