package version

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/uri"
)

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
