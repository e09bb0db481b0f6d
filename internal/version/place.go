package version

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/fetch/fetch/uri"
)

// PlaceSize is the length of a place's digest, in bytes.
const PlaceSize = 8

// namingParams are query parameters that choose a file. Others, such as
// signatures, differ from one redirect to the next for the very same file.
var namingParams = []string{
	"f", "file", "filename", "generation", "id", "name", "path", "ref", "release", "rev", "revision", "tag", "v", "ver", "version", "versionid",
}

// Place identifies the resource that answered a request for asked. It is empty
// if that is the one asked for. The host does not count, since mirrors share a path.
func Place(asked, found *uri.URL) string {
	if asked.Path() == found.Path() && asked.Query() == found.Query() {
		return ""
	}
	name := resourceName(found)
	if name == resourceName(asked) {
		return ""
	}
	digest := sha256.Sum256([]byte(name))
	return hex.EncodeToString(digest[:PlaceSize])
}

func resourceName(u *uri.URL) string {
	parts := []string{uri.Unescape(u.Path())}
	for _, param := range u.Params() {
		if slices.Contains(namingParams, strings.ToLower(param.Name)) {
			parts = append(parts, param.Name+"="+param.Value)
		}
	}
	return strings.Join(parts, "\x00")
}
