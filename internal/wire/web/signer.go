package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// reportSigner tells the client of a login that signing or a wrapper has added to a request for target.
func reportSigner(sent *http.Request, req *schemes.Request, target *uri.URL) {
	if req.LoggedIn == nil {
		return
	}
	if added := addedQuery(sent, target); added != "" {
		req.LoggedIn(target.Origin() + " " + added)
	}
	field := sent.Header.Get("Authorization")
	if field != "" && field != req.Header.Get("Authorization") && !isOf(req.Credential, sent) {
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

// isOf reports that the request logs in with credential, by Basic or Digest.
func isOf(credential schemes.Credential, sent *http.Request) bool {
	if credential == (schemes.Credential{}) {
		return false
	}
	if user, password, isBasic := sent.BasicAuth(); isBasic {
		return user+":"+password == credential.User+":"+credential.Password
	}
	return strings.HasPrefix(sent.Header.Get("Authorization"), "Digest ")
}

// signerOf drops the part of an Authorization field that differs with each request.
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
