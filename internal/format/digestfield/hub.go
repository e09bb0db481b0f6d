package digestfield

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/digest"
)

// Linked returns the digest that a model hub states for the file to which it redirects.
func Linked(header http.Header) digest.Digest { return FromHubTag(header, "X-Linked-Etag") }

// FromHubTag reads a field that holds the hub's id of a file.
func FromHubTag(header http.Header, field string) digest.Digest {
	id := strings.Trim(strings.TrimPrefix(header.Get(field), "W/"), `"`)
	// An id in the hub's own storage looks like a SHA-256, and is none.
	if id == header.Get("X-Xet-Hash") {
		return ""
	}
	return FromHubID(id)
}

// FromHubID reads the SHA-256 of a large file, or the git id of a small one.
func FromHubID(id string) digest.Digest {
	large, _ := digest.Parse("sha256:" + id) // each is empty for an id of another form
	small, _ := digest.Parse(digest.GitBlob + ":" + id)
	return cmp.Or(large, small)
}
