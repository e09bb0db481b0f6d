package http

import (
	"cmp"
	"strings"

	"github.com/fetch/fetch/uri"
)

func hasSlash(u *uri.URL) bool { return strings.HasSuffix(u.Path(), "/") }

func withoutSlash(u *uri.URL) *uri.URL { return withPath(u, strings.TrimSuffix(u.Path(), "/")) }

// folderOf returns the folder that holds u, with its slash. The root is its own.
func folderOf(u *uri.URL) *uri.URL {
	path := strings.TrimRight(u.Path(), "/")
	return withPath(u, cmp.Or(path[:strings.LastIndexByte(path, '/')+1], "/"))
}

// parentOf is folderOf for a folder that may have to be made, so it returns nil in place of the root.
func parentOf(u *uri.URL) *uri.URL {
	folder := folderOf(u)
	if strings.Trim(folder.Path(), "/") == "" {
		return nil
	}
	return folder
}

// withPath returns u with a part of its own path. It keeps the query, which may be a login.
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
