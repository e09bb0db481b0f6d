package http

import (
	"strings"

	"github.com/fetch/fetch/uri"
)

func hasSlash(u *uri.URL) bool { return strings.HasSuffix(u.Path(), "/") }

func withoutSlash(u *uri.URL) *uri.URL { return withPath(u, strings.TrimSuffix(u.Path(), "/")) }

// parentOf returns the folder that holds u, with its slash, or nil if that is the root.
func parentOf(u *uri.URL) *uri.URL {
	path := strings.TrimRight(u.Path(), "/")
	parent := path[:strings.LastIndexByte(path, '/')+1]
	if strings.Trim(parent, "/") == "" {
		return nil
	}
	return withPath(u, parent)
}

// withPath keeps the query, which may be a login. path is a part of u's own.
func withPath(u *uri.URL, path string) *uri.URL {
	text := u.Origin() + path
	if u.HasQuery() {
		text += "?" + u.Query()
	}
	other, err := u.Resolve(text)
	if err != nil {
		return u
	}
	return other
}
