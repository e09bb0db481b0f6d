package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// reportSigner calls req.LoggedIn for a login that signing or a wrapper has added to a request for target.
func reportSigner(sent *http.Request, req *schemes.Request, target *uri.URL) {
	if req.LoggedIn == nil {
		return
	}
	if added := addedQuery(sent, target); added != "" {
		req.LoggedIn(target.Origin() + " " + added)
	}
	field := sent.Header.Get("Authorization")
	wasAdded := field != "" && field != req.Header.Get("Authorization")
	if wasAdded && !usesCredential(req.Credential, sent) {
		req.LoggedIn(target.Origin() + " " + signerOf(field))
	}
}

// addedQuery returns the parameters of a request that target lacks.
func addedQuery(sent *http.Request, target *uri.URL) string {
	if sent.URL.RawQuery == target.Query() {
		return ""
	}
	own := strings.Split(target.Query(), "&")
	added := slices.DeleteFunc(strings.Split(sent.URL.RawQuery, "&"), func(pair string) bool { return slices.Contains(own, pair) })
	return strings.Join(added, "&")
}

// usesCredential reports whether the request logs in with credential, by Basic or Digest.
func usesCredential(credential schemes.Credential, sent *http.Request) bool {
	if credential == (schemes.Credential{}) {
		return false
	}
	if user, password, isBasic := sent.BasicAuth(); isBasic {
		return user+":"+password == credential.User+":"+credential.Password
	}
	return strings.HasPrefix(sent.Header.Get("Authorization"), "Digest ")
}

// signerOf returns the part of an Authorization field that says who logs in, without the part that differs with
// each request.
func signerOf(field string) string {
	scheme, _, _ := strings.Cut(field, " ")
	switch scheme {
	case "AWS4-HMAC-SHA256": // Credential=KEY/DATE/...
		field, _, _ = strings.Cut(field, "/")
	case "SharedKey": // ACCOUNT:SIGNATURE
		field, _, _ = strings.Cut(field, ":")
	}
	return field
}
