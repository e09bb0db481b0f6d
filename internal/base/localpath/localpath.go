// Package localpath distinguishes a local path from a URL.
//
// It assumes that a path which looks like a URL can be written with "./" before it.
package localpath

import (
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// IsURL reports text that is never a path, whatever files exist: it starts with one of
// the known schemes, or with any scheme and "//". C:\data and notes:v2.txt are paths.
func IsURL(text string, known []string) bool {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), ":")
	if !found || len(scheme) < 2 {
		return false
	}
	scheme = strings.ToLower(scheme)
	isWellFormed := scheme[0] >= 'a' && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") == ""
	return isWellFormed && (slices.Contains(known, scheme) || strings.HasPrefix(rest, "//"))
}

// Check refuses a URL where a path is expected. role says what the path is for. The
// error does not quote the URL, which may hold a password.
func Check(role, path string, known []string) error {
	if IsURL(path, known) {
		return fault.Invalid(`%s must be a local path, not a URL; if it is a path, start it with "./"`, role)
	}
	return nil
}
